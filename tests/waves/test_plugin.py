"""The plugin's hooks, run as hooks.json has them, with events like those of Claude Code."""

import json
import re
import subprocess
from pathlib import Path

import pytest

import waved
from tests.waves.simulation import PROMISE, plan
from tests.waves.stage import CONFIG, HOLD, Stage, task

PLUGIN = Path(__file__).parents[2] / "plugin"
HOOKS = json.loads((PLUGIN / "hooks/hooks.json").read_text())["hooks"]


class Claude:
    def __init__(self, stage, name="mine"):
        self.stage = stage
        self.id = f"{stage.home.name}-{name}"
        self.transcript = stage.home / f"{name}.jsonl"
        self.env = stage.box.env | stage.env | {"CLAUDE_CODE_SESSION_ID": self.id}

    def run_hook(self, name, wait=20, **event):
        event |= {"hook_event_name": name, "session_id": self.id, "cwd": str(self.stage.work)}
        command = re.sub(r"--wait \d+", f"--wait {wait}", HOOKS[name][0]["hooks"][0]["command"])
        return subprocess.run(
            ["/bin/sh", "-c", command],
            input=json.dumps(event | {"transcript_path": str(self.transcript)}),
            env=self.env,
            cwd=self.stage.work,
            capture_output=True,
            text=True,
        )

    def hook(self, name, **event):
        result = self.run_hook(name, **event)
        assert result.returncode == 0, result.stderr
        return json.loads(result.stdout or "{}")

    def type(self, command, text="", **event):
        assert re.search(HOOKS["UserPromptExpansion"][0]["matcher"], f"waved:{command}")
        reply = self.hook(
            "UserPromptExpansion", command_name=f"waved:{command}", command_args=text, **event
        )
        return reply.get("reason") or reply["hookSpecificOutput"]["additionalContext"]

    def stop(self, answer, again=True, **options):
        return self.hook("Stop", last_assistant_message=answer, stop_hook_active=again, **options)


def test_the_conversation_plans_and_no_other_is_held(stage):
    claude = Claude(stage)
    assert "round 1 of 3" in claude.type(
        "wave", '"make it" --max-iterations 3 --verify "test -e it"'
    )
    other = Claude(stage, "other")
    assert "still active" in other.type("wave", "something else")
    other.env["PATH"] = "/nowhere"
    assert other.stop(PROMISE) == {}
    assert "verify command failed" in claude.stop(PROMISE, again=False)["reason"]
    reply = claude.stop(plan(task("make", "touch it; echo made")))
    assert reply["decision"] == "block" and "> made" in reply["reason"]
    reply = claude.stop(PROMISE)
    assert "decision" not in reply and "completed" in reply["systemMessage"]
    claude.env["PATH"] = "/nowhere"
    assert claude.stop("Anything else?") == {}


def test_a_task_may_outlast_the_hook_and_what_is_said_meanwhile_is_no_answer(stage):
    claude = Claude(stage)
    claude.type("wave", "goal")
    assert "still at work" in claude.stop(plan(task("a", f"{HOLD}; echo late")), wait=0)["reason"]
    stage.release()
    assert "> late" in claude.stop(PROMISE)["reason"]
    assert "planning in Claude Code" in claude.type("wave-status")
    assert "cancelled" in claude.type("cancel-wave", "--clean")
    assert not stage.state_file.exists()


def test_at_the_cap_on_blocks_the_wave_pauses_aloud_unless_a_tool_was_called(stage):
    claude = Claude(stage)
    claude.env["CLAUDE_CODE_STOP_HOOK_BLOCK_CAP"] = "1"
    claude.type("wave", "goal --max-iterations 4")
    assert "call a tool" in claude.stop("one", again=False)["reason"]
    claude.transcript.write_text('{"content":[{"type":"tool_use"}]}\n')
    assert claude.stop("two")["decision"] == "block"
    reply = claude.stop("three")
    assert "decision" not in reply and "paused at iteration 4" in reply["systemMessage"]
    assert stage.status()["paused"]
    assert "round 4 of 4" in claude.stop("Going on.", again=False)["reason"]
    assert "out of iterations" in claude.stop("four", again=False)["reason"]
    assert "try harder" in Claude(stage, "other").type("wave", '--resume "try harder"')
    stage.wave("cancel", check=0)


def test_closing_the_conversation_goes_on_record_and_plan_mode_edits_nothing(stage):
    claude = Claude(stage)
    assert "read access at most" in claude.type("wave", "goal", permission_mode="plan")
    claude.hook("SessionEnd")
    assert f"claude --resume {claude.id}" in stage.wave("status").stdout
    stage.wave("cancel", check=0)


@pytest.mark.parametrize(
    ("command", "text", "expected"),
    [
        ("wave", "", "give a goal"),
        ("wave", '"goal" --max-iteration 3', "unrecognized"),
        ("wave", "goal --max-iterations 0", "--max-iterations: '0'"),
        ("wave-status", "", "no wave"),
        ("wave-preflight", "", "this conversation can plan"),
        ("wave-clean", "", "removed 0 files"),
        ("wave-help", "", "/cancel-wave"),
    ],
)
def test_commands_answer_without_the_model(stage, command, text, expected):
    assert f"\nname: {command}\n" in (PLUGIN / f"commands/{command}.md").read_text()
    assert expected in Claude(stage).type(command, text)


def test_a_broken_waved_lets_the_user_stop_and_is_not_started(sandbox):
    stage = Stage(sandbox.start(CONFIG))
    claude = Claude(stage)
    claude.env["WAVED_AUTOSTART"] = "1"
    claude.type("wave", "goal")
    sandbox.kill()
    reply = claude.stop(PROMISE)
    assert "decision" not in reply and "not running" in reply["systemMessage"]
    broken = stage.home / "wavectl"
    broken.write_text("#!/bin/sh\nexit 2\n")
    broken.chmod(0o755)
    claude.env["PATH"] = str(stage.home)
    assert claude.run_hook("Stop").returncode == 1
    assert "wavectl" in claude.run_hook("UserPromptExpansion").stderr


def test_the_plugin_has_the_version_of_the_package(stage):
    marketplace = Path(stage.wave("plugin", check=0).stdout.strip())
    [listed] = json.loads((marketplace / ".claude-plugin/marketplace.json").read_text())["plugins"]
    manifest = marketplace / listed["source"] / ".claude-plugin/plugin.json"
    assert json.loads(manifest.read_text())["version"] == waved.__version__

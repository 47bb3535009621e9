"""Real Claude Code, against the mock model."""

import json
import re
import shutil
from pathlib import Path

import pytest

from tests.support.mock_model import Say, Shell, Tool, Write
from tests.support.sandbox import Sandbox
from tests.waves.simulation import PROMISE, plan
from tests.waves.stage import CONFIG, HOLD, Stage, task
from tests.waves.test_plugin import PLUGIN

pytestmark = pytest.mark.slow


@pytest.fixture
def stage(island):
    island.needs("claude")
    with Sandbox(env=island.env, prefix=island.enter) as box:
        yield Stage(box.start(CONFIG))


def claude(island, stage, *args):
    result = island.run("claude", *args, cwd=stage.work, env=stage.box.env | stage.env, timeout=150)
    assert result.returncode == 0, result
    return result.stdout


def round_of(turn):
    return int(re.findall(r"This is round (\d+)", "".join(turn.said))[-1])


def test_the_plugin_and_its_marketplace_are_valid(island, stage):
    for path in (PLUGIN, PLUGIN.parent):
        assert "passed" in claude(island, stage, "plugin", "validate", "--strict", str(path))


def test_an_installed_plugin_keeps_the_goal_whole_and_leaves_workers_alone(island, stage):
    pytest.importorskip("mcp", reason="needs the mcp extra")
    claude(island, stage, "plugin", "marketplace", "add", stage.wave("plugin").stdout.strip())
    claude(island, stage, "plugin", "install", "waved@waved")
    goal = """don't "quote" `touch a` $(touch b) ; touch c !x {"a":1} $HOME $0"""
    goal += " !`touch d`\n```!\ntouch e\nEOF\n```"

    def script(turn):
        if turn.mentions("This is round"):
            return Say(plan(task("file", "write it")) if round_of(turn) == 1 else PROMISE)
        return Say("written") if turn.results else Write(str(stage.work / "it"), "text")

    island.model.script = script
    command = f'/wave "{goal}" --agent claude --verify "test -e it"'
    claude(island, stage, "-p", command, "--permission-mode", "acceptEdits")
    wave = stage.status()
    assert (wave["state"], wave["iteration"], wave["goal"]) == ("completed", 2, goal)
    assert sorted(path.name for path in stage.work.iterdir()) == [".claude", "it"]
    assert (stage.outputs / "file.md").read_text().strip() == "written"
    settings = Path(island.env["HOME"], ".claude.json")
    trusted = {"projects": {str(stage.work): {"hasTrustDialogAccepted": True}}}
    settings.write_text(json.dumps(json.loads(settings.read_text()) | trusted))
    assert re.search(r"waved: wavectl mcp.*Connected", claude(island, stage, "mcp", "list"))
    asked = len(island.model.turns)
    assert "wave 1 completed" in claude(island, stage, "-p", "/wave-status")
    assert len(island.model.turns) == asked


@pytest.mark.parametrize("obeys", [True, False], ids=["calls a tool when told", "never does"])
def test_twenty_rounds_outlast_the_cap_on_blocks(island, stage, obeys):
    def script(turn):
        latest = json.dumps(turn.body["messages"][-2:])
        if obeys and "call a tool" in latest and "tool_use" not in latest:
            return Tool("Read", {"file_path": str(stage.state_file)})
        number = round_of(turn)
        return Say(PROMISE if number == 20 else plan(task("a", f"echo {number}")))

    island.model.script = script
    options = ("--plugin-dir", str(PLUGIN), "--output-format", "stream-json", "--verbose")
    stream = claude(island, stage, "-p", "/wave count", *options)
    if not obeys:
        assert "paused at iteration 10 of 20" in stream
        assert stage.status()["paused"]
        for _ in range(2):
            stream += claude(island, stage, "-p", "go on", "--continue", *options)
    wave = stage.status()
    assert (wave["state"], wave["iteration"], len(wave["tasks"])) == ("completed", 20, 19)
    assert "stop-hook-block-cap" not in stream


def test_a_task_outlasts_the_time_limit_of_the_hook(island, stage):
    plugin = shutil.copytree(PLUGIN, stage.home / "plugin")
    hooks = plugin / "hooks/hooks.json"
    hooks.write_text(re.sub(r"--wait \d+", "--wait 0.2", hooks.read_text()))

    def script(turn):
        if turn.mentions("> late"):
            return Say(PROMISE)
        if turn.mentions("still at work"):
            stage.release()
            return Say("Waiting.")
        return Say(plan(task("a", f"{HOLD}; echo late")))

    island.model.script = script
    stage.env["CLAUDE_CODE_STOP_HOOK_BLOCK_CAP"] = "0"
    claude(island, stage, "-p", "/wave wait", "--plugin-dir", str(plugin))
    assert stage.status()["state"] == "completed"


def test_claude_plans_without_editing_and_its_workers_may_run_the_verify_command(island, stage):
    verify = "python3 -c \"open('made')\""

    def script(turn):
        if not turn.mentions("This is round"):
            moves = [Write(str(stage.work / "made"), "x"), Shell(verify), Say("made it")]
            return moves[len(turn.results)]
        if round_of(turn) > 1:
            return Say(PROMISE)
        return Say(plan("make")) if turn.results else Write(str(stage.work / "forbidden"), "x")

    island.model.script = script
    options = ("--planner", "claude", "--agent", "claude", "--verify", verify)
    assert "claude has credentials" in stage.wave("preflight", *options, check=0).stdout
    wave = stage.run(*options, "--budget", "5")
    assert wave["state"] == "completed", wave["reason"]
    assert wave["cost"] > wave["tasks"][0]["cost"] > 0
    assert not (stage.work / "forbidden").exists()
    assert stage.box.client.show(wave["tasks"][0]["job"]).delegation.refusals == []

import json

import pytest

from waved.agents import shell_text
from waved.agents.base import Turn
from waved.agents.catalog import agent_for, built_in
from waved.agents.task import Definition, Options, Usage
from waved_protocol.errors import WavedError

AWKWARD = 'don\'t\n$(x) "y" !z {prompt_file}'


def launch(agent, prompt="go", conversation=None, **options):
    definition = built_in(agent) if isinstance(agent, str) else agent
    turn = Turn(options=Options(**options), prompt=prompt, stem="/s", conversation=conversation)
    return agent_for(definition).launch(turn)


@pytest.mark.parametrize("agent", ["claude", "codex", "gemini", "opencode"])
def test_the_default_bypasses_nothing_and_keeps_the_prompt_off_the_command_line(agent):
    started = launch(agent, AWKWARD)
    assert started.stdin == AWKWARD
    assert not any(mark in " ".join(started.argv) for mark in ("bypass", "yolo", "--auto", "$(x)"))


def test_opencode_is_denied_commands_that_were_not_allowed():
    rules = launch("opencode", access="read", allow=["git log"], may_run=["make && ./check"]).env
    assert json.loads(rules["OPENCODE_PERMISSION"]) == {
        "bash": {"*": "deny", "git log *": "allow", "make": "allow", "./check": "allow"},
        "external_directory": "deny",
        "edit": "deny",
    }


@pytest.mark.parametrize(
    ("prompt", "sent"), [("/clear the cache", " /clear the cache"), ("/etc/hosts?", "/etc/hosts?")]
)
def test_a_prompt_is_never_a_command_of_claudes(prompt, sent):
    assert launch("claude", prompt).stdin == sent


def test_hermes_takes_a_long_prompt_on_stdin():
    assert launch("hermes", "short", access="full").argv[:3] == ["hermes", "-z", "short"]
    assert launch("hermes", "long " * 60_000, access="full").stdin == "long " * 60_000


def test_hermes_is_judged_by_its_summary():
    run = agent_for(built_in("hermes")).transcript(Options(), Usage())
    run.feed(b"Half of it.")
    summary = {"session_id": "s", "estimated_cost_usd": 0.5, "partial": True, "api_calls": 3}
    run.feed_summary(json.dumps(summary))
    run.close(0)
    assert (run.conversation, run.usage.cost, run.tool_calls) == ("s", 0.5, 2)
    assert "did not complete" in run.error


def test_a_configured_agent_gets_its_own_flags():
    definition = Definition(
        name="mine",
        argv=["mine", "--ask={prompt}", "{prompt_file}"],
        access={"read": ["--dry"]},
        model_args=["-m", "{model}"],
        allow_args=["--ok={command}"],
    )
    started = launch(definition, AWKWARD, access="read", model="m1", allow=["ls"], args=["-v"])
    flags = ["--dry", "-m", "m1", "--ok=ls", "-v"]
    assert started.argv == ["mine", f"--ask={AWKWARD}", "/s.prompt", *flags]
    assert started.stdin is None


@pytest.mark.parametrize("prompt", ["x" * 200_000, "a\0b"], ids=["long", "nul"])
def test_a_prompt_that_fits_no_argument_is_refused(prompt):
    with pytest.raises(WavedError, match="stdin"):
        launch(Definition(name="mine", argv=["mine", "{prompt}"]), prompt)


def test_shell_text_is_split_outside_quotes():
    text = "cd a && echo 'x; y' \"p|q\" 2>&1 | wc -l; true"
    assert shell_text.simple_commands(text) == ["cd a", "echo 'x; y' \"p|q\" 2>&1", "wc -l", "true"]
    assert shell_text.programs("cd a && CI=1 npm test | tail") == ["npm", "tail"]


@pytest.mark.parametrize(
    ("command", "writes"),
    [
        ("echo hi > a.txt", True),
        ("cd x && sed -i s/a/b/ f", True),
        ("go vet ./... 2>&1 >/dev/null", False),
        ("python3 -c 'print(2 > 1)'", False),
    ],
)
def test_commands_that_plainly_edit_are_known(command, writes):
    assert shell_text.writes_files(command) == writes

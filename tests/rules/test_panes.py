"""Rules on a real tmux."""

import pytest

from tests.support.tmux import PrivateTmux
from tests.support.waiting import until
from tests.terminals.contract.shells import PROMPT, shell_environment

WITNESS = '[rules.witness]\ntype = "command_finished"\nrun = "cat"\n'
TYPIST = """
[rules.typist]
type = "custom"
run = "wavectl pane send tmux:dev:1 --enter '{}'"
"""


@pytest.fixture
def tmux(sandbox):
    server = PrivateTmux(sandbox.root, shell_environment(sandbox.home, "bash"))
    server.new_session("dev")
    server("split-window", "-t", "dev")
    for pane in ("%0", "%1"):
        until(lambda pane=pane: PROMPT.strip() in server("capture-pane", "-p", "-t", pane))
    yield server
    server.close()


def start(sandbox, tmux, rules):
    sandbox.start(tmux.config() + rules)
    until(lambda: sandbox.events("terminal_connected"))


def type_in(sandbox, pane, line):
    sandbox.wavectl("pane", "send", f"tmux:dev:{pane}", "--enter", "--", line, check=0)


def exit_codes(events):
    return [event.get("exit_code") for event in events]


def test_runners_panes_and_what_a_rule_types_are_ignored(sandbox, tmux, ruled):
    start(sandbox, tmux, WITNESS + TYPIST.format("(exit 5)"))
    sandbox.wait(sandbox.submit("exit 4", on="tmux"))
    sandbox.client.publish("go")
    until(lambda: sorted(exit_codes(sandbox.events("command_finished"))) == [4, 5])
    type_in(sandbox, 0, "(exit 6)")
    assert exit_codes(ruled.events("witness", 1)) == [6]


@pytest.mark.slow
def test_a_pane_counts_again_once_the_rules_command_is_over(sandbox, tmux, ruled):
    start(sandbox, tmux, WITNESS + TYPIST.format("sleep 3; (exit 5)"))
    sandbox.client.publish("go")
    until(lambda: sandbox.events("command_finished"))
    until(lambda: type_in(sandbox, 1, "(exit 6)") or ruled.status("witness").fired)
    assert set(exit_codes(ruled.events("witness", 1))) == {6}


@pytest.mark.slow
def test_the_pane_of_a_rules_own_job_is_no_change_of_layout(sandbox, tmux, ruled):
    rule = '[rules.layout]\ntype = ["layout_changed", "custom"]\nrun = "cat"\non = "tmux"\n'
    start(sandbox, tmux, rule)
    sandbox.client.publish("first")
    assert ruled.jobs("layout", 1)[0].pane
    until(lambda: sandbox.events("layout_changed"))
    sandbox.client.publish("last")
    assert [event.get("name") for event in ruled.events("layout", 2)] == ["first", "last"]


@pytest.mark.slow
def test_an_agent_is_shown_the_output_of_the_command_that_failed(sandbox, tmux, ruled):
    rule = """
        [agents.echo]
        argv = ["cat"]
        [rules.explain]
        type = "command_finished"
        when.exit_code.not = 0
        delegate = "Explain."
        agent = "echo"
        with_output = true
    """
    start(sandbox, tmux, rule)
    type_in(sandbox, 0, "echo $((6 * 7)); false")
    assert "<output>\n42\n</output>" in ruled.outputs("explain", 1)[0]


@pytest.mark.slow
def test_a_pane_that_a_rule_opens_with_view_is_no_change_of_layout(sandbox, tmux, ruled):
    rules = f"""
        [rules.witness]
        type = ["layout_changed", "custom"]
        run = "cat"
        [rules.viewer]
        type = "custom"
        when.name = "first"
        run = "wavectl view --target tmux:dev:0 {__file__}"
    """
    start(sandbox, tmux, rules)
    sandbox.client.publish("first")
    until(lambda: sandbox.events("layout_changed"))
    sandbox.client.publish("last")
    assert [event.get("name") for event in ruled.events("witness", 2)] == ["first", "last"]

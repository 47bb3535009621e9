"""The checks and choices that all terminals share, with tmux behind them."""

import json

import pytest

from tests.support.sandbox import Sandbox
from tests.support.tmux import PrivateTmux
from tests.support.waiting import until
from tests.terminals.contract.shells import shell_environment
from waved_protocol.errors import WavedError
from waved_protocol.keys import key_table
from waved_protocol.messages import panes as requests

PANE = "a:dev:0"
SHELL_AGENT = '[agents.shell]\nargv = ["sh"]\n'


@pytest.fixture(scope="module")
def box():
    """Terminal `a` has the session `dev`, and `b` has `one` and `two`."""
    with Sandbox() as box:
        env = shell_environment(box.home, "bash")
        box.a, box.b = PrivateTmux(box.root, env), PrivateTmux(box.runtime, env)
        try:
            box.a.new_session("dev")
            box.b.new_session("one", "cat")
            box.b.new_session("two", "cat")
            yield box.start(box.a.config("a") + box.b.config("b") + SHELL_AGENT)
        finally:
            box.a.close()
            box.b.close()


@pytest.mark.parametrize(
    ("request_", "code", "reason"),
    [
        (requests.SendPane(pane=PANE), "bad_request", "give text"),
        (requests.SendPane(pane=PANE, text="x", signal="INT"), "bad_request", "goes alone"),
        (requests.SendPane(pane=PANE, text="x", keys=["Entr"]), "bad_request", "unknown key"),
        (requests.SendPane(pane=PANE, signal="LOUD"), "bad_request", "unknown signal"),
        (requests.SendPane(pane=PANE, text="a\0b"), "bad_request", "NUL"),
        (requests.SendPane(pane=PANE, text="x" * (2**20 + 1)), "bad_request", "at most 1048576"),
        (requests.ReadPane(pane=PANE, scrollback=5, last_command=True), "bad_request", "not both"),
        (requests.ReadPane(pane="0"), "bad_request", "TERMINAL:SESSION:PANE"),
        (requests.ReadPane(pane="a:dev:@0"), "not_found", "there is no pane"),
        (requests.ReadPane(pane="local:dev:0"), "unsupported", "cannot drive panes"),
        (requests.ReadPane(pane="this"), "not_found", "needs a caller inside"),
        (requests.OpenPane(on="a", cwd="/no/such"), "bad_request", "folder"),
        (requests.OpenPane(on="a", argv=["no-such-program"]), "not_found", "no program"),
        (requests.OpenPane(on="a", session="de"), "not_found", "it has 'dev'"),
        (requests.OpenPane(on="a", target="b:one:0"), "bad_request", "not a pane of terminal a"),
        (requests.ClosePane(pane=PANE), "conflict", "--force"),
        (requests.DeleteTab(on="a", tab="0"), "conflict", "--force"),
        (requests.MoveTab(on="a", tab="0", number=4), "not_found", "no tab has the number 4"),
        (requests.RenameTab(on="a", tab="0", name="a\nb"), "bad_request", "one line"),
        (requests.RunAction(on="a", action="explode"), "bad_request", "split-h"),
        (requests.RunAction(on="a", action="goto-window"), "bad_request", "number"),
        (requests.ListTabs(), "ambiguous", "--on: a, b"),
        (requests.ListTabs(on="b"), "ambiguous", "--session: 'one', 'two'"),
        (requests.ListPanes(session="none"), "not_found", "no connected terminal"),
    ],
    ids=lambda value: type(value).__name__ if isinstance(value, requests.FromCaller) else None,
)
def test_bad_input_is_refused_with_its_cause_and_changes_nothing(box, request_, code, reason):
    with pytest.raises(WavedError, match=reason) as refusal:
        box.client.call(request_)
    assert refusal.value.code == code
    assert box.a("list-panes", "-a", "-F", "#{pane_id} #{cursor_y}") == "%0 0"


def test_panes_of_every_terminal_are_listed_and_narrowed(box):
    listed = [pane["address"] for pane in box.json("pane", "list", "--json")]
    assert listed == [PANE, "b:one:0", "b:two:1"]
    assert box.wavectl("pane", "list", "--session", "two").stdout.split("\t")[0] == "b:two:1"


def test_a_session_that_only_one_terminal_has_chooses_that_terminal(box):
    assert box.json("tab", "list", "--session", "two", "--json")[0]["terminal"] == "b"


def test_pipelined_text_arrives_in_order(box):
    words = [f"{n}." for n in range(30)]
    with box.connect() as line:
        for word in words:
            line.send(op="send_pane", pane="b:one:0", text=word)
        assert all("result" in line.receive() for _ in words)
    until(lambda: "".join(words) in box.b("capture-pane", "-p", "-t", "%0"), "the text")


def test_the_last_tab_goes_with_force(box):
    box.b.new_session("brief", "cat")
    box.wavectl("tab", "delete", "--session", "brief", "0", "--force", check=0)
    assert box.b.run("has-session", "-t", "=brief").returncode


def test_exit_codes_tell_a_timeout_and_a_denial_from_a_mistake(box):
    waited = box.wavectl("pane", "wait", "b:two:1", "--timeout", "0", "--json", check=2)
    assert json.loads(waited.stdout)["idle"] is False
    box.wavectl("pane", "wait", "b:two:1", "--timeout", "soon", check=1)
    box.wavectl("pane", "wait", "b:two:9", check=1)
    box.b("select-pane", "-d", "-t", "%1")
    box.wavectl("pane", "send", "b:two:1", "x", check=3)


def test_an_agent_with_read_access_can_look_but_not_type(box):
    script = f"wavectl pane read {PANE} >/dev/null; echo $?; wavectl pane send {PANE} x; echo $?"
    options = ("--agent", "shell", "--access", "read", "--on", "local", "--prompt", script)
    assert box.wavectl("delegate", *options, check=0).stdout.split() == ["0", "3"]


def test_the_help_of_send_has_the_parsers_key_table(box):
    shown = box.wavectl("pane", "send", "--help", check=0).stdout
    assert key_table().replace(" ", "") in "".join(shown.split())


def test_events_take_a_pane_as_the_pane_commands_do(box):
    box.a("send-keys", "-t", "%0", "C-u", "true", "Enter")
    until(lambda: box.events("command_finished", terminal="a", pane_id=0), "the command's end")
    events = ("events", "--no-follow", "--type", "command_finished", "--pane")
    for written in (PANE, "a:dev:%0", "%0", "this"):
        printed = box.wavectl(*events, written, env=box.a.inside(), check=0).stdout
        assert '"command_finished"' in printed, written
    assert "is not a pane" in box.wavectl(*events, "a:0", check=1).stderr

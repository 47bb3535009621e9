"""What is particular to Wave in driving panes and tabs. The contract suite has the rest."""

import json
import shutil
import subprocess

import pytest

from tests.support.programs import needs
from tests.support.waiting import PATIENCE, until
from tests.support.wave.desk import desk
from waved.terminals.wave.blocks import command_line
from waved_protocol.errors import WavedError
from waved_protocol.messages.panes import (
    ClosePane,
    CreateTab,
    DeleteTab,
    ListPanes,
    ListTabs,
    OpenPane,
    ReadPane,
    SendPane,
    WaitPane,
)

SHELL = {"view": "term", "controller": "shell"}


def enter(user, pane, line):
    user.call(SendPane, pane=pane, text=line, enter=True)
    return user.call(WaitPane, pane=pane, timeout=PATIENCE)


def test_what_the_user_types_becomes_events_through_waves_own_marks(either):
    either.call(ListPanes)
    either.event("terminal_connected", terminal="wave")
    block = either.wave.add_block(either.wave.home.tab, dict(SHELL))
    until(lambda: "$" in block.lines())
    block.type(b"cd /tmp; (exit 7)\r")
    where = {"terminal": "wave", "session": either.wave.workspace, "pane_id": block.id}
    either.event("command_finished", exit_code=7, **where)
    either.event("cwd_changed", cwd="/tmp", **where)
    either.event("layout_changed", session=either.wave.workspace)


def test_a_command_that_began_before_waved_looked_is_known_to_run(stock):
    block = stock.wave.add_block(stock.wave.home.tab, dict(SHELL))
    until(lambda: "$" in block.lines())
    block.type(b"echo asking; read; (exit 4)\r")
    until(lambda: "asking" in block.lines())
    pane = stock.address(block)
    assert stock.call(ReadPane, pane=pane).busy
    assert not stock.call(WaitPane, pane=pane, timeout=0.1).idle
    block.type(b"\r")
    assert stock.call(WaitPane, pane=pane, timeout=PATIENCE).exit_code == 4
    assert stock.call(ReadPane, pane=pane, last_command=True).text.strip() == "asking"


def test_only_blocks_that_waved_made_can_be_closed(either):
    theirs = either.wave.add_block(either.wave.home.tab, {"view": "preview"})
    ours = either.block(either.call(OpenPane).address)
    with pytest.raises(WavedError, match="did not make"):
        either.call(ClosePane, pane=either.address(theirs), force=True)
    before = set(either.wave.blocks)
    changes = len(either.box.events("layout_changed"))
    either.call(ClosePane, pane=either.address(ours))
    until(lambda: len(either.box.events("layout_changed")) > changes)
    assert before - set(either.wave.blocks) == {ours.id}


def test_a_tab_with_the_users_blocks_is_deleted_only_by_force(fork):
    fork.call(DeleteTab, tab=fork.call(CreateTab, name="-ours").id)
    theirs = fork.wave.add_tab("theirs", display=False)
    fork.wave.add_block(theirs, dict(SHELL))
    with pytest.raises(WavedError, match="--force"):
        fork.call(DeleteTab, tab="theirs")
    fork.call(DeleteTab, tab="theirs", force=True)
    assert not {"-ours", "theirs"} & {tab.name for tab in fork.wave.tabs}


def test_tabs_work_after_the_callers_block_has_closed(fork):
    block = fork.wave.add_block(fork.wave.home.tab, {"view": "preview"})
    env = fork.env | fork.wave.env(block)
    fork.wave.delete_block(block)
    assert fork.call(ListTabs, env=env).tabs[0].name == "T1"


@pytest.mark.parametrize("shell", ["bash", "zsh", "fish"])
def test_arguments_reach_a_program_unchanged_through_every_shell(shell):
    words = ["", "a b", "it's", "\\", "\\\\'", "$(x) `y` !z", "line\nbreak", "=x", "%1", "é"]
    line = command_line([shutil.which("printf"), "%s\\0", *words], {"A": "b c"})
    done = subprocess.run([needs(shell), "-c", line], capture_output=True, text=True, check=True)
    assert done.stdout.split("\0")[:-1] == words


def test_a_commands_block_is_busy_until_it_exits_and_stays_if_it_failed(fork):
    pane = fork.call(OpenPane, argv=["sh", "-c", "read x; echo got $x; exit 5"]).address
    assert not fork.call(WaitPane, pane=pane, timeout=0.1).idle
    assert enter(fork, pane, "--it").exit_code == 5
    assert "got --it" in fork.call(ReadPane, pane=pane).text
    with pytest.raises(WavedError, match="has exited"):
        fork.call(SendPane, pane=pane, text="more")


def test_a_signal_is_a_key_since_sendkeys_ignores_its_own_flag(fork):
    pane = fork.call(OpenPane).address
    fork.call(SendPane, pane=pane, text="sh -c 'echo begun; exec sleep 999'", enter=True)
    until(lambda: "begun" in fork.block(pane).lines())
    fork.call(SendPane, pane=pane, signal="INT")
    assert fork.call(WaitPane, pane=pane, timeout=PATIENCE).exit_code == 130


def test_text_longer_than_an_argument_arrives_whole(fork):
    text, path = "é0123456789\n" * 20_000, fork.box.work / "typed"
    pane = fork.call(OpenPane, argv=["sh", "-c", f"stty -echo; cat >{path}"]).address
    until(path.exists)
    fork.call(SendPane, pane=pane, text=text, keys=["C-d"])
    until(lambda: path.read_bytes() == text.encode())


@pytest.mark.parametrize("text", ["a\0b", "a\udcffb"])
def test_what_wsh_cannot_carry_is_refused(fork, text):
    with pytest.raises(WavedError, match="neither NUL nor bytes"):
        fork.call(SendPane, pane="this", text=text)


def test_a_tab_that_wave_has_unloaded_can_still_be_read(fork):
    wave = fork.wave
    block = wave.add_block(tab := wave.add_tab("old"), dict(SHELL))
    wave.display(wave.home.tab)
    enter(fork, fork.address(block), "printf '\\033[1mbold\\033[m\\n'")
    wave.loaded.remove(tab)
    assert fork.call(ReadPane, pane=fork.address(block)).text.endswith("\nbold\n$")


def test_waiting_stays_right_once_the_record_has_wrapped(fork):
    pane = fork.call(OpenPane).address
    assert enter(fork, pane, "head -c 2200000 /dev/zero | tr '\\0' x; (exit 1)").exit_code == 1
    assert enter(fork, pane, "sleep 0.2; (exit 2)").exit_code == 2
    fork.call(ClosePane, pane=pane)


def test_a_command_that_has_filled_the_whole_record_is_not_taken_for_idle(stock):
    block = stock.wave.add_block(stock.wave.home.tab, dict(SHELL))
    block.type(b"head -c 2200000 /dev/zero | tr '\\0' x; echo; echo full; read\r")
    until(lambda: block.output.endswith(b"\nfull\r\n"))
    assert not stock.call(WaitPane, pane=stock.address(block), timeout=0.1).idle
    block.type(b"\r")
    assert stock.call(WaitPane, pane=stock.address(block), timeout=PATIENCE).exit_code == 0


def test_a_wait_ends_when_the_shell_does(fork):
    assert enter(fork, fork.call(OpenPane).address, "exit").idle


@pytest.mark.slow
def test_typing_into_a_block_that_never_starts_times_out_with_the_reason(fork):
    tab = fork.call(CreateTab, name="unseen")
    pane = fork.call(ListPanes, tab=tab.id).panes[0].address
    with pytest.raises(WavedError, match="only once its tab has been shown"):
        fork.call(SendPane, pane=pane, text="hello")


def test_everything_but_events_works_without_waves_internal_socket():
    with desk("fork") as user:
        user.wave.events = False
        assert enter(user, "this", "sleep 0.1; (exit 3)").exit_code == 3
        assert "yield no events" in user.wavectl("doctor").stdout
        assert not user.box.events("command_finished")


def test_unreleased_upstream_with_no_named_workspace_is_not_taken_for_the_fork():
    with desk("main") as user:
        user.wave.workspace_named = False
        with pytest.raises(WavedError, match="needs a Wave with wsh sendkeys"):
            user.call(CreateTab, name="x")
        opened = user.call(OpenPane).address
        listed = json.loads(user.wavectl("pane", "list", "--json", check=0).stdout)
        assert {pane["address"] for pane in listed} == {opened, user.address(user.wave.home)}
        user.wave.hanging = True
        with pytest.raises(WavedError, match="Wave does not answer"):
            user.call(ReadPane, pane="this")


def test_a_build_without_readfile_still_gives_the_last_command():
    with desk("stock") as user:
        user.wave.missing = {"readfile"}
        block = user.wave.home
        until(lambda: "$" in block.lines())
        block.type(b"echo an''swer\r")
        until(lambda: "answer" in block.lines())
        screen = user.call(ReadPane, pane="this", last_command=True)
        assert "answer" in screen.text.splitlines()
        assert not screen.complete

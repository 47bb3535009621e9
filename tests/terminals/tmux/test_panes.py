"""What is particular to tmux in driving panes; the contract suite has the rest."""

import asyncio
from pathlib import Path

import pytest

from tests.terminals.contract.shells import shell_environment
from waved.terminals.base import Caller, PaneAddress, Placement
from waved.terminals.capabilities import Notice, Opening
from waved.terminals.tmux import pane as watching
from waved_protocol.errors import WavedError
from waved_protocol.keys import ACTIONS

NOBODY = Caller()
FIRST = PaneAddress("tmux", "dev", 0)
TRICKY = "-x #(touch ran) #{pid} #H ##[a] %H ~ {a} 'q\" é ;"


async def test_names_and_folders_are_never_formats_or_commands(bench, tmux):
    terminal = await bench.connect()
    folder = Path(tmux.env["HOME"], f"{TRICKY}\tand $HOME\nmore")
    folder.mkdir()
    argv = ["sh", "-c", 'printf %s "$1" > word; exec sleep 600', "sh", folder.name]
    await terminal.open_pane(NOBODY, Placement(), Opening(argv=argv, cwd=str(folder), title=TRICKY))
    await bench.until(lambda: (folder / "word").exists() and (folder / "word").read_text())
    assert (folder / "word").read_text() == folder.name
    first, second = await terminal.list_tabs(NOBODY, "dev")
    await terminal.rename_tab(NOBODY, first, TRICKY)
    assert second.name == (await terminal.list_tabs(NOBODY, "dev"))[0].name == TRICKY
    assert not Path(tmux.env["HOME"], "ran").exists()


async def test_a_lone_word_is_a_program_and_not_a_script(bench, tmux):
    terminal = await bench.connect()
    program = Path(tmux.env["HOME"], "my tool; true")
    program.write_text("#!/bin/sh\necho started $LAID; exec sleep 600\n")
    program.chmod(0o700)
    await terminal.open_pane(NOBODY, Placement(), Opening(argv=[str(program)], env={"LAID": "#H"}))
    await bench.shows("started #H", pane=1)


async def test_typing_reaches_one_program_despite_copy_mode_and_synchronized_panes(bench, tmux):
    tmux("split-window", "-d", "cat")
    tmux("set-option", "-w", "synchronize-panes", "on")
    tmux("set-buffer", "the user's own")
    tmux("copy-mode", "-t", "%0")
    await bench.connect()
    assert await bench.run("(exit 9)") == 9
    assert not tmux("capture-pane", "-p", "-t", "%1").strip()
    assert tmux("list-buffers", "-F", "#{buffer_sample}") == "the user's own"
    assert tmux.show("%0", "#{pane_in_mode}") == "1"


async def test_arrows_follow_the_mode_that_the_program_asked_for(bench, tmux):
    tmux("new-window", "-d", r"stty -echo; printf '\033[?1hlistening\n'; exec cat -v")
    terminal = await bench.connect()
    await bench.shows("listening", pane=1)
    await terminal.send(NOBODY, PaneAddress("tmux", "dev", 1), "", ["Up", "Home", "F5", "Enter"])
    await bench.shows("^[OA^[[1~^[[15~", pane=1)


async def test_a_pane_with_input_off_is_denied(bench, tmux):
    tmux("select-pane", "-d", "-t", "%0")
    terminal = await bench.connect()
    with pytest.raises(WavedError) as refusal:
        await terminal.send(NOBODY, FIRST, "x", [])
    assert refusal.value.code == "denied"


async def test_the_users_hooks_do_not_shift_the_answers(bench, tmux):
    tmux("set-hook", "-g", "after-list-panes", "display-message -p from-a-hook")
    await bench.connect()
    assert await bench.run("(exit 3)") == 3


async def test_waiting_works_in_a_shell_without_integration(bench, tmux):
    home = Path(tmux.env["HOME"])
    shell_environment(home, "bash", integrated=False)
    tmux("new-window", "-d")
    terminal = await bench.connect()
    assert await bench.run("sleep 0.4; touch done", pane=1) is None
    assert (home / "done").exists()
    assert any("shell-init" in (finding.mend or "") for finding in await terminal.diagnose())


async def test_waiting_covers_a_command_that_began_before_the_daemon(bench, tmux):
    tmux("send-keys", "-t", "%0", "echo be''gun; cat; (exit 7)", "Enter")
    await bench.shows("begun")
    terminal = await bench.connect()
    waiting = asyncio.create_task(terminal.wait_idle(NOBODY, FIRST))
    assert not (await asyncio.wait([waiting], timeout=2 * watching.QUIET_SECONDS))[0]
    tmux("send-keys", "-t", "%0", "C-d")
    assert await waiting == 7


async def test_reading_tells_whether_a_pane_is_busy_before_any_mark_was_seen(bench, tmux):
    tmux("send-keys", "-t", "%0", "echo be''gun; cat", "Enter")
    await bench.shows("begun")
    terminal = await bench.connect()
    assert (await terminal.read_pane(NOBODY, FIRST, 0)).busy


async def test_a_wait_that_is_cut_short_is_not_taken_for_idle(bench):
    terminal = await bench.connect()
    await terminal.send(NOBODY, FIRST, "echo be''gun; cat", ["Enter"])
    await bench.shows("begun")
    waiting = asyncio.create_task(terminal.wait_idle(NOBODY, FIRST))
    await asyncio.wait([waiting], timeout=0.05)
    await terminal.stop()
    with pytest.raises(WavedError) as refusal:
        await waiting
    assert refusal.value.code == "unavailable"


async def test_a_large_output_within_the_allowance_keeps_its_exit_code(bench):
    terminal = await bench.connect()
    assert await bench.run("seq 100000; (exit 3)") == 3
    screen = await terminal.read_last_command(NOBODY, FIRST)
    assert screen.complete
    assert screen.text.split() == [str(n) for n in range(1, 100001)]


async def test_a_flood_is_paused_and_its_end_is_still_reported(bench, monkeypatch):
    monkeypatch.setattr(watching, "BURST_BYTES", 50_000)
    monkeypatch.setattr(watching, "BYTES_PER_SECOND", 10_000)
    monkeypatch.setattr(watching, "PAUSE_SECONDS", 0.5)
    terminal = await bench.connect()
    await bench.run("seq 300000")
    assert bench.output_bytes < 1_000_000
    assert bench.seen("gap", pane_id=0)
    assert len(bench.seen("command_finished")) == 1
    assert not (await terminal.read_last_command(NOBODY, FIRST)).complete
    assert await bench.run("(exit 8)") == 8


async def test_a_runner_opens_in_the_background_and_leaves_no_dead_pane(bench, tmux):
    tmux("set-option", "-g", "remain-on-exit", "on")
    terminal = await bench.connect()
    pane = await terminal.start_runner(["head", "-n1"], Placement(session="dev"))
    assert tmux.show("dev:", "#{pane_id}") == "%0"
    await terminal.send(NOBODY, pane, "", ["Enter"])
    await bench.until(lambda: tmux("list-panes", "-a", "-F", "#{pane_id}") == "%0")


async def test_a_runner_that_never_connects_is_closed_with_its_last_words(bench, tmux):
    terminal = await bench.connect()
    pane = await terminal.start_runner(["sh", "-c", "echo no luck; sleep 600"], Placement())
    await bench.shows("no luck", pane=1)
    assert await terminal.abandon_runner(pane) == "no luck"
    assert tmux("list-panes", "-a", "-F", "#{pane_id}") == "%0"


async def test_moving_a_tab_keeps_the_numbers_in_use_and_the_focus(bench, tmux):
    for number in (3, 7):
        tmux("new-window", "-d", "-t", f"dev:{number}", "sleep 600")
    terminal = await bench.connect()
    await terminal.move_tab(NOBODY, (await terminal.list_tabs(NOBODY, "dev"))[2], 0)
    tabs = [(tab.number, tab.id, tab.active) for tab in await terminal.list_tabs(NOBODY, "dev")]
    assert tabs == [(0, "@2", False), (3, "@0", True), (7, "@1", False)]


async def test_deleting_a_linked_tab_spares_it_in_other_sessions(bench, tmux):
    tmux.new_session("other", "sleep 600")
    tmux("link-window", "-d", "-s", "dev:0", "-t", "other:")
    terminal = await bench.connect()
    await terminal.delete_tab(NOBODY, (await terminal.list_tabs(NOBODY, "other"))[1], False, False)
    assert await bench.run("true") == 0


async def test_focusing_takes_the_callers_person_to_the_panes_session(bench, tmux):
    tmux.new_session("other", "sleep 600")
    tmux("new-window", "-d", "-t", "other:", "sleep 600")
    terminal = await bench.connect()
    person = tmux.attach("dev")
    await bench.until(lambda: "ready>" in person.seen())
    await terminal.focus_pane(Caller(env=tmux.inside()), PaneAddress("tmux", "other", 2))
    assert "0 %2" in tmux("list-clients", "-F", "#{client_control_mode} #{pane_id}").split("\n")


async def test_every_action_does_what_it_says(bench, tmux):
    terminal = await bench.connect()
    steps = [
        *(("split-h", "%1"), ("split-v", "%2"), ("focus-up", "%1"), ("focus-down", "%2")),
        *(("focus-left", "%0"), ("focus-right", "%2"), ("next-pane", "%0"), ("zoom", "%0Z")),
        *(("new-window", "%3"), ("next-window", "%0Z"), ("prev-window", "%3")),
        ("goto-window", "%0Z"),
    ]
    assert {action for action, _ in steps} == set(ACTIONS)
    for action, focus in steps:
        await terminal.act(NOBODY, "dev", action, 0 if action == "goto-window" else None)
        assert tmux.show("dev:", "#{pane_id}#{?window_zoomed_flag,Z,}") == focus, action


async def test_a_notice_is_shown_as_written_to_whoever_is_attached(bench, tmux):
    terminal = await bench.connect()
    notice = Notice(title="job 7", message=TRICKY)
    assert not await terminal.notify(NOBODY, notice)
    if terminal.server.version.startswith("3.2"):
        pytest.skip("needs tmux 3.3")
    person = tmux.attach("dev")
    await bench.until(lambda: "ready>" in person.seen())
    assert await terminal.notify(NOBODY, notice)
    await bench.until(lambda: f"job 7: {TRICKY}" in person.seen())

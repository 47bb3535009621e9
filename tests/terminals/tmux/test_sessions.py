"""Sessions and servers that come and go, and what being attached may not do to them."""

import asyncio
import os
from pathlib import Path

import pytest

from waved.terminals.base import Caller, PaneAddress, Placement
from waved_protocol.errors import WavedError

NOBODY = Caller()


def attached(tmux):
    return sorted(tmux("list-clients", "-F", "#{session_name}").split())


async def test_each_session_gets_one_client_for_as_long_as_it_exists(bench, tmux):
    terminal = await bench.connect()
    tmux.new_session("late")
    await bench.event("terminal_connected", session="late")
    assert attached(tmux) == ["dev", "late"]
    assert await bench.run("(exit 4)", 1, "late") == 4
    tmux("kill-session", "-t", "late")
    await bench.event("terminal_disconnected", session="late")
    assert terminal.status().sessions == ["dev"]


async def test_attaching_changes_neither_size_nor_focus_nor_environment(bench, tmux):
    tmux("new-window", "-d", "sleep 600")
    tmux("set-environment", "-t", "dev", "SSH_AUTH_SOCK", "/the/agent")
    layout = ("list-windows", "-F", "#{window_layout} #{window_active}")
    before = tmux(*layout)
    terminal = await bench.connect()
    assert tmux(*layout) == before
    assert tmux("show-environment", "-t", "dev", "SSH_AUTH_SOCK") == "SSH_AUTH_SOCK=/the/agent"
    await terminal.stop()
    await bench.until(lambda: not attached(tmux))
    assert tmux(*layout) == before


async def test_windows_keep_following_the_persons_terminal(bench, tmux):
    person = tmux.attach("dev")
    await bench.until(lambda: "ready>" in person.seen())
    terminal = await bench.connect()
    await terminal.start_runner(["sleep", "600"], Placement())
    for window in ("@0", "@1"):
        assert (
            tmux.show("dev:", "#{window_id} #{window_width}x#{window_height}") == f"{window} 120x29"
        )
        tmux("next-window", "-t", "dev:")


async def test_a_missing_server_is_not_started_and_is_picked_up_later(bench, tmux):
    tmux.kill_server()
    os.unlink(tmux.socket)
    terminal = await bench.connect()
    with pytest.raises(WavedError, match="no server is running") as refusal:
        await terminal.start_runner(["sleep", "600"], Placement())
    assert refusal.value.code == "unavailable"
    assert not os.path.exists(tmux.socket)
    assert "no server" in (await terminal.diagnose())[0].message
    tmux.new_session("dev")
    assert await terminal.sessions(NOBODY) == ["dev"]


@pytest.mark.slow
async def test_a_restarted_server_is_found_without_being_asked_for(bench, tmux):
    terminal = await bench.connect()
    stale = Caller(env=tmux.inside())
    tmux.kill_server()
    await bench.event("terminal_disconnected", session="dev")
    tmux.new_session("again")
    await bench.event("terminal_connected", session="again")
    assert await bench.run("false", 0, "again") == 1
    assert await terminal.locate(stale) is None


async def test_a_mistyped_session_is_not_created(bench, tmux):
    terminal = await bench.connect()
    for name in ("de", "d*", "$0"):
        with pytest.raises(WavedError, match="has no session"):
            await terminal.place(NOBODY, Placement(session=name))
    assert tmux("list-sessions", "-F", "#{session_name}") == "dev"


async def test_being_detached_is_a_gap_and_watching_goes_on(bench, tmux):
    await bench.connect()
    tmux("detach-client", "-s", "dev")
    await bench.event("gap", session="dev")
    assert await bench.run("(exit 5)") == 5
    assert attached(tmux) == ["dev"]


async def test_a_closing_session_does_not_leave_its_client_in_another(bench, tmux):
    tmux("set-option", "-g", "detach-on-destroy", "off")
    tmux.new_session("other")
    await bench.connect()
    tmux("kill-session", "-t", "other")
    await bench.event("terminal_disconnected", session="other")
    await bench.until(lambda: attached(tmux) == ["dev"])


async def test_a_session_that_should_end_with_its_user_still_does(bench, tmux):
    tmux.new_session("brief")
    person = tmux.attach("brief")
    await bench.until(lambda: attached(tmux) == ["brief"])
    tmux("set-option", "-t", "brief", "destroy-unattached", "on")
    terminal = await bench.connect()
    assert sorted(terminal.status().sessions) == ["brief", "dev"]
    person.leave()
    await bench.until(lambda: tmux.run("has-session", "-t", "brief").returncode)


async def test_only_the_configured_sessions_are_attached_to(bench, tmux):
    tmux.new_session("private")
    terminal = await bench.connect(sessions=("dev",))
    assert attached(tmux) == ["dev"]
    assert [pane.session for pane in await terminal.list_panes(NOBODY, None)] == ["dev"]
    assert any("'private' is not watched" in f.message for f in await terminal.diagnose())


async def test_a_pane_is_heard_again_when_it_returns_from_an_unwatched_session(bench, tmux):
    tmux("new-window", "-d", "-t", "dev:", "sleep 600")
    tmux.new_session("private", "sleep 600")
    await bench.connect(sessions=("dev",))
    tmux("move-window", "-s", "%0", "-t", "private:")
    await bench.event("layout_changed")
    tmux("move-window", "-s", "%0", "-t", "dev:")
    await bench.until(lambda: len(bench.seen("layout_changed")) > 1)
    assert await bench.run("(exit 5)") == 5


async def test_an_address_outlives_the_renaming_of_its_session(bench, tmux):
    await bench.connect()
    tmux("rename-session", "-t", "dev", "new name")
    await bench.event("layout_changed", session="new name", renamed_from="dev")
    assert await bench.run("(exit 2)", 0, "dev") == 2
    assert bench.seen("command_finished", session="new name", exit_code=2)


async def test_a_pane_is_not_reached_through_a_session_that_lacks_it(bench, tmux):
    tmux.new_session("other", "sleep 600")
    terminal = await bench.connect()
    with pytest.raises(WavedError, match="did you mean tmux:dev:0"):
        await terminal.close_pane(NOBODY, PaneAddress("tmux", "other", 0))


async def test_a_pane_in_several_sessions_has_one_address_and_no_double_events(bench, tmux):
    tmux("new-session", "-d", "-s", "mirror", "-t", "dev")
    terminal = await bench.connect()
    assert [pane.address for pane in await terminal.list_panes(NOBODY, None)] == ["tmux:dev:0"]
    assert await bench.run("(exit 1)") == 1
    assert await bench.run("(exit 2)", 0, "mirror") == 2
    tmux("kill-session", "-t", "dev")
    await bench.event("gap", session="mirror", pane_id=0)
    assert await bench.run("(exit 3)", 0, "mirror") == 3
    finished = [(e["session"], e["exit_code"]) for e in bench.seen("command_finished")]
    assert finished == [("dev", 1), ("dev", 2), ("mirror", 3)]


async def test_this_follows_a_pane_that_was_moved_to_another_session(bench, tmux):
    tmux("new-window", "-d", "-t", "dev:")
    tmux.new_session("other", "sleep 600")
    terminal = await bench.connect()
    caller = Caller(env=tmux.inside("%1"))
    tmux("move-window", "-s", "%1", "-t", "other:")
    await bench.event("layout_changed", session="other")
    assert str((await terminal.locate(caller)).pane) == "tmux:other:1"
    assert await terminal.place(caller, Placement()) == Placement(session="other")
    assert await bench.run("(exit 6)", 1, "other") == 6


async def test_no_operation_starts_a_process(bench, tmux):
    log, real = Path(tmux.env["HOME"], "calls"), tmux.program
    tmux.program = str(log.with_name("counting-tmux"))
    Path(tmux.program).write_text(f'#!/bin/sh\necho >> {log}\nexec {real} "$@"\n')
    os.chmod(tmux.program, 0o700)
    terminal = await bench.connect()
    before = log.read_text()
    await bench.run("true")
    await terminal.list_tabs(NOBODY, "dev")
    await terminal.close_pane(NOBODY, await terminal.start_runner(["sleep", "9"], Placement()))
    assert log.read_text() == before


@pytest.mark.slow
async def test_the_server_survives_attaching_while_sessions_open_and_close(bench, tmux):
    """A plain `tmux -C attach` crashes a server older than 3.7 within about ten tries."""
    terminal = await bench.connect()
    pid = tmux.show("dev", "#{pid}")

    def churn():
        for _ in range(150):
            tmux("new-session", "-d", "sleep 0.05")

    await asyncio.gather(asyncio.to_thread(churn), asyncio.to_thread(churn))
    await bench.until(lambda: terminal.status().sessions == ["dev"])
    assert tmux.show("dev", "#{pid}") == pid
    assert len(bench.seen("terminal_connected")) == len(bench.seen("terminal_disconnected")) + 1
    assert await bench.run("true") == 0

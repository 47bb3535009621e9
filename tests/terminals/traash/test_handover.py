"""What happens when the daemon or the keeper dies."""

import asyncio
import contextlib
import os
import signal

import pytest

from tests.support.waiting import alive
from tests.terminals.traash.bench import NOBODY, address, until
from waved.keeper import link
from waved_protocol.traash import frames

# In a shell of its own: an interactive one can miss a Ctrl-C that comes as a `sleep` ends.
CHATTER = "sh -c 'while sleep 0.01; do echo busy; done'\r"


def codes(bench):
    return [event.get("exit_code") for event in bench.events("command_finished")]


async def test_the_server_dies_when_an_ordinary_client_vanishes(idle_bench):
    mux = idle_bench.mux.start()
    while mux.alive:
        with contextlib.suppress(OSError), mux.client().sock as sock:
            sock.sendall(frames.LIST)
        await asyncio.sleep(0.05)
    assert mux.process.returncode == -signal.SIGPIPE


async def test_events_of_an_outage_arrive_once_and_in_order(bench):
    await bench.run("(exit 1)")
    await bench.stop()
    await bench.type("(exit 2)\rcd /usr\r")
    await bench.see("ready>", times=4)
    await bench.start()
    await bench.restart()
    await bench.run("(exit 3)")

    await bench.event("command_finished", exit_code=3)
    assert codes(bench) == [1, 2, 0, 3]
    assert [event["cwd"] for event in bench.events("cwd_changed")] == ["/usr"]
    assert not bench.events("gap")


async def test_events_of_an_outage_follow_the_word_that_it_is_connected(bench):
    await bench.run("(exit 1)")
    await bench.stop()
    await bench.type("(exit 2)\r")
    await bench.see("ready>", times=3)
    bench.host.events.clear()
    await bench.start()

    await bench.event("command_finished", exit_code=2)
    assert bench.host.events[0]["type"] == "terminal_connected"


async def test_events_that_were_read_but_not_stored_come_again(bench):
    await bench.run("(exit 1)")
    await bench.event("command_finished")
    bench.host.stalled = True
    await bench.run("for n in {1..15}; do printf '%3000s'; sleep 0.06; done; (exit 2)")
    await bench.stop()
    bench.host.crash()
    await bench.start()

    await bench.event("command_finished", count=2)
    assert codes(bench) == [1, 2]


async def test_a_command_that_spans_a_restart_is_one_command(bench):
    await bench.type("echo o''k; read; false\r")
    await bench.see("ok")
    await bench.act("zoom")  # Its snapshot is long enough to bring on a checkpoint.
    await bench.event("layout_changed")
    await bench.restart()
    [pane] = await bench.terminal.list_panes(NOBODY, None)
    assert pane.busy

    await bench.type("\r")
    await bench.event("command_finished")
    assert codes(bench) == [1]


async def test_a_session_remade_during_an_outage_is_joined_again(bench):
    bench.mux.create("dev")
    await bench.event("layout_changed", session="dev")
    await bench.stop()
    await bench.type("exit\r", "dev")
    await until(lambda: "dev" not in bench.mux.sessions())
    await bench.type("sleep 1.5; echo o''k\r")  # Long enough for the keeper to ask for the list.
    await bench.see("ok")
    bench.mux.create("dev")
    await bench.start()

    assert await bench.run("false", address(1, "dev")) == 1
    assert [gap["session"] for gap in bench.events("gap")] == ["dev"]


async def test_a_keeper_that_is_killed_is_replaced(bench):
    await bench.type(CHATTER)
    first = bench.keeper
    os.kill(first, signal.SIGKILL)
    await until(lambda: bench.keeper not in (None, first))
    await bench.event("gap", reason="the keeper was restarted")
    await bench.terminal.read_pane(NOBODY, address(), 0)

    await bench.restart()
    await bench.type("\x03")
    await bench.event("command_finished")
    assert bench.mux.alive


async def test_the_keeper_ignores_the_signals_that_stop_a_service(bench):
    keeper = bench.keeper
    for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGINT):
        os.kill(keeper, number)
    await bench.restart()
    assert bench.keeper == keeper


class NextVersion:
    """Differs from the version of the first keeper that it meets, and equals the rest."""

    def __init__(self):
        self.met = 0

    def __ne__(self, other):
        self.met += 1
        return self.met == 1


@pytest.mark.parametrize("how", ["no daemon comes", "removed", "another version"])
async def test_the_keeper_takes_leave_of_a_busy_server_and_exits(bench, how, monkeypatch):
    await bench.act("new-window")  # Its shell inherits the sockets, so no end of file will come.
    await bench.type(CHATTER, pane=2)
    terminal = await bench.restart(keep_for=0.1 if how == "no daemon comes" else 300)
    keeper = bench.keeper
    if how == "removed":
        await terminal.remove()
    await bench.stop()
    if how == "another version":
        monkeypatch.setattr(link, "VERSION", NextVersion())
        await bench.start()
    await until(lambda: not alive(keeper))

    await bench.restart()
    assert await bench.run("false") == 1
    assert len(bench.events("gap", reason="waved was not connected to traa.sh")) == 1


@pytest.mark.slow
async def test_an_outage_too_long_for_the_keeper_ends_in_a_gap(bench):
    await bench.type("seq 100; echo o''k\r")
    await bench.see("ok")
    await bench.stop()
    for _ in range(100):
        await bench.act("zoom")  # Each brings at least a socket's worth of snapshot.
    await bench.start()

    await bench.event("gap", reason="traa.sh sent more than could be taken in")
    assert await bench.run("false") == 1

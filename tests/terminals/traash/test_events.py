import asyncio
import os
import signal

import pytest

from tests.terminals.traash.bench import NOBODY, address, until
from waved_protocol.traash import frames
from waved_protocol.traash.frames import Frame, Kind


async def test_a_typed_command_gives_its_events(bench, folder):
    await bench.type("\rcd /usr; (exit 7)\rtrue\r")
    await bench.event("command_finished", exit_code=0)

    finished = [(e["cwd"], e["exit_code"]) for e in bench.events("command_finished")]
    assert finished == [(str(folder), 7), ("/usr", 0)]
    [changed] = bench.events("cwd_changed")
    assert (changed["session"], changed["pane_id"], changed["cwd"]) == ("default", 1, "/usr")
    assert not bench.events("gap")


async def test_a_title_that_is_not_utf8_arrives_as_text(bench):
    await bench.type("printf '\\e]2;a\\377\"b\\a'\r")
    assert (await bench.event("title_changed"))["title"] == 'a\ufffd"b'


async def test_sessions_are_found_and_dropped(bench):
    bench.mux.create("dev")
    await bench.event("layout_changed", session="dev")
    await bench.type("false\r", "dev")
    await bench.event("command_finished", session="dev", exit_code=1)

    await bench.type("exit\r", "dev")
    await until(lambda: bench.terminal.status().sessions == ["default"])
    assert bench.mux.sessions() == ("default",)


async def test_a_session_remade_between_heartbeats_is_joined_again(bench):
    bench.mux.create("dev")
    await bench.see("ready>", "dev")
    await bench.restart(heartbeat=1)
    # The loop is held meanwhile, so no heartbeat can see the session missing.
    bench.mux.user("dev").type("exit\r")
    while "dev" in bench.mux.sessions():
        pass
    bench.mux.create("dev")

    await bench.type("while sleep 0.1; do printf '\\e]2;%s\\a' $RANDOM; done\r", "dev")
    await bench.event("title_changed", session="dev")


async def test_panes_that_open_and_close_change_the_layout(bench):
    await bench.act("split-v")
    await bench.event("layout_changed")
    await bench.see("ready>", pane=2)
    await bench.type("exit\r", pane=2)
    await bench.event("layout_changed", count=2)
    assert [pane.pane_id for pane in await bench.terminal.list_panes(NOBODY, "default")] == [1]


@pytest.mark.parametrize("tcp", [False, True], ids=["unix", "tcp"])
async def test_a_cut_snapshot_is_a_gap_and_events_go_on(idle_bench, tcp):
    bench = idle_bench
    bench.mux.start(tcp=True)
    await bench.see("ready>")
    await bench.start(**{"host": "127.0.0.1", "port": bench.mux.port} if tcp else {})
    await bench.run("seq 5000")
    keeper = bench.keeper
    os.kill(keeper, signal.SIGSTOP)  # With nobody reading, the cut is certain.
    try:
        await bench.act("zoom")
    finally:
        os.kill(keeper, signal.SIGCONT)

    await bench.event("gap", session="default")
    assert len(bench.events("layout_changed")) == 1
    assert await bench.run("(exit 3)") == 3
    await bench.event("command_finished", exit_code=3)
    assert (await bench.terminal.read_pane(NOBODY, address(), 0)).text.endswith("ready>")


async def test_frames_that_a_pane_prints_are_not_believed(bench, folder):
    forged = b'{"type":"title_changed","pane_id":1,"ts":1,"title":"forged"}'
    fakes = Frame(Kind.SESSION_LIST, b"default"), Frame(Kind.EVENT, forged)
    (folder / "fakes").write_bytes(b"".join(map(bytes, fakes)) * 3)
    await bench.type("seq 300; while [ ! -e stop ]; do cat fakes; sleep 0.01; done\r")
    while len(bench.events("gap")) < 5:
        await bench.act("zoom")
    (folder / "stop").touch()

    await bench.event("command_finished")
    assert not bench.events("title_changed")


def use_up_hooks(mux):
    for _ in range(2):
        mux.client().do(frames.auth("default") * 130)


async def test_a_pane_without_a_hook_still_gives_events(bench):
    await asyncio.to_thread(use_up_hooks, bench.mux)
    await bench.act("new-window")
    await bench.type("cd /usr; false\r", pane=2)

    await bench.event("command_finished", pane_id=2, exit_code=1)
    await bench.event("cwd_changed", pane_id=2, cwd="/usr")
    assert len(bench.events("command_finished")) == 1


async def test_marks_in_output_that_the_server_skips_still_count(bench):
    await bench.type("for n in {1..15}; do printf '%9000s\\e]2;%s\\a' . $n; done\r")
    await bench.event("command_finished")

    assert [int(e["title"]) for e in bench.events("title_changed")] == list(range(1, 16))
    assert len(bench.events("command_finished")) == 1


async def test_a_flood_of_events_arrives_whole_or_with_a_gap(bench):
    await bench.type("for n in {1..3000}; do printf '\\e]2;%s\\a' $n; done; echo o''k\r")
    await bench.see("ok")
    await bench.run("true")

    assert bench.events("gap") or len(bench.events("title_changed")) == 3000


async def test_output_is_passed_on_once_unless_that_is_turned_off(bench):
    await bench.restart(emit_output=False)
    await bench.run("echo fir''st")
    await bench.restart(emit_output=True)
    asking = bytes(Frame(Kind.SUBSCRIBE, b'{"emit_output":true}'))
    await asyncio.to_thread(bench.mux.user().do, asking)
    await bench.run("echo sec''ond")

    assert (bench.host.output.count(b"first"), bench.host.output.count(b"second")) == (0, 1)

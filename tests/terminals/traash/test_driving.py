"""What the contract suite does not reach: the limits of traa.sh's view of itself."""

import asyncio
import os
import signal

import pytest

from tests.terminals.traash.bench import NOBODY, address, until
from waved.terminals.addressing import resolve_session
from waved.terminals.base import Placement
from waved.terminals.capabilities import Opening
from waved_protocol.errors import WavedError


async def test_background_panes_are_found_although_the_snapshot_is_cut(idle_bench):
    bench = idle_bench
    bench.mux.start()
    await bench.type("seq 1000; echo do''ne\r")
    await bench.see("done")
    for _ in range(3):
        await bench.act("new-window")
    await bench.type("exit\r", pane=2)
    await bench.see("ready>", pane=4)
    terminal = await bench.start()

    assert [pane.pane_id for pane in await terminal.list_panes(NOBODY, "default")] == [1, 3, 4]
    assert await bench.run("echo hidden; false", address(3)) == 1
    assert (await terminal.read_last_command(NOBODY, address(3))).text == "hidden\n"
    with pytest.raises(WavedError, match=r"background tab.*goto-window 1"):
        await terminal.read_pane(NOBODY, address(1), 0)

    await terminal.close_pane(NOBODY, address(3))
    assert [pane.pane_id for pane in await terminal.list_panes(NOBODY, "default")] == [1, 4]


async def test_an_unknown_pane_is_an_error_and_not_silence(bench):
    for pane in (9, 0, 2**40, "x"):
        with pytest.raises(WavedError, match="no pane"):
            await bench.terminal.send(NOBODY, address(pane), "x", [])


async def test_waiting_covers_lines_typed_ahead_and_several_waiters(bench):
    await bench.terminal.send(NOBODY, address(), "sleep 0.1\rsleep 0.6; false\r", [])
    waits = [bench.terminal.wait_idle(NOBODY, address()) for _ in range(2)]
    assert await asyncio.gather(*waits) == [1, 1]


async def test_waiting_covers_a_command_that_began_before_waved(idle_bench):
    bench = idle_bench
    bench.mux.start()
    await bench.type("sh -c 'echo o\"\"k; read x; exit 8'\r")
    await bench.see("ok")
    terminal = await bench.start()
    waiting = asyncio.create_task(terminal.wait_idle(NOBODY, address()))
    panes = terminal.mux.roster.sessions["default"].layout.panes
    await until(lambda: any(pane.pid for pane in panes.values()))  # The wait has begun to look.
    await bench.type("\r")

    assert await waiting == 8


async def test_waiting_works_in_a_shell_without_integration(idle_bench, folder):
    (folder / ".bashrc").write_text("PS1='plain> '")
    idle_bench.mux.start()
    await idle_bench.see("plain>")
    await idle_bench.start()

    assert await idle_bench.run("sleep 0.4; touch done") is None
    assert (folder / "done").exists()


async def test_waiting_ends_although_the_last_marks_were_lost_in_a_flood(bench, folder):
    flood = "until [ -e go ]; do sleep 0.02; done; printf '\\e]2;%s\\a' {1..600}; echo o''k"
    waiting = asyncio.create_task(bench.run(flood))
    await bench.see("{1..600}")
    keeper = bench.keeper
    os.kill(keeper, signal.SIGSTOP)
    try:
        (folder / "go").touch()
        await bench.see("ready>", times=2)
    finally:
        os.kill(keeper, signal.SIGCONT)

    assert await waiting is None
    await bench.event("gap")
    assert await bench.run("false") == 1


async def test_long_input_arrives_whole(bench, folder):
    text = "".join(f"line {n}\n" for n in range(3000))
    await bench.type("stty -echo; echo o''k; cat > typed\r")
    await bench.see("ok")
    await bench.terminal.send(NOBODY, address(), text, ["C-d"])
    await bench.event("command_finished")

    assert (folder / "typed").read_text() == text


async def test_output_that_the_server_skipped_is_taken_from_the_screen(bench):
    await bench.run("seq -f %050g 1500")
    await bench.see("ready>")
    screen = await bench.terminal.read_last_command(NOBODY, address())

    assert screen.complete
    assert screen.text == "".join(f"{n:050}\n" for n in range(1, 1501))


async def test_more_text_than_the_server_can_send_is_refused_or_marked(bench):
    await bench.run("seq -f %0110g 5100")
    with pytest.raises(WavedError, match="fewer lines"):
        await bench.terminal.read_pane(NOBODY, address(), 5000)

    assert "5100\n" in (await bench.terminal.read_pane(NOBODY, address(), 1000)).text
    assert not (await bench.terminal.read_last_command(NOBODY, address())).complete


async def test_a_split_goes_beside_its_target(bench):
    terminal, where = bench.terminal, Placement("default", "@1", "1")
    for _ in range(3):
        await terminal.open_pane(NOBODY, where, Opening())
    state = await asyncio.to_thread(lambda: bench.mux.user().state())

    assert [view.id for view in state.panes] == [1, 4, 3, 2]


async def test_a_command_too_long_to_type_opens_nothing(bench):
    with pytest.raises(WavedError, match="one typed line"):
        await bench.terminal.open_pane(NOBODY, Placement(), Opening(argv=["echo", "x" * 5000]))
    assert len(await bench.terminal.list_panes(NOBODY, None)) == 1


async def test_a_runner_that_never_comes_is_explained_and_its_pane_closed(bench):
    argv = ["sh", "-c", "echo stuck he''re; sleep 300"]
    pane = await bench.terminal.start_runner(argv, Placement())
    await bench.see("stuck here", "waved-1")

    assert await bench.terminal.abandon_runner(pane) == "its pane last showed: stuck here"
    await until(lambda: bench.terminal.status().sessions == ["default"])


async def test_doctor_asks_for_shell_integration_until_a_code_is_seen(bench):
    [_, shell] = await bench.terminal.diagnose()
    assert (shell.level, "shell-init" in shell.mend) == ("warning", True)
    await bench.run("true")
    assert [found.level for found in await bench.terminal.diagnose()] == ["ok", "ok"]


async def test_a_runners_session_does_not_make_the_only_other_one_ambiguous(bench):
    await bench.terminal.start_runner(["cat"], Placement())
    assert await bench.terminal.sessions(NOBODY) == ["default", "waved-1"]
    assert await resolve_session(bench.terminal, NOBODY, None) == "default"

import pytest

from tests.support.traash.mux import READ_PASSWORD, REAL, WRITE_PASSWORD
from tests.support.waiting import alive
from tests.terminals.traash.bench import NOBODY, address, until
from waved.terminals.base import Affinity, Placement
from waved.terminals.traash import roster
from waved_protocol.errors import WavedError

RECOVERY = ["terminal_connected", "terminal_disconnected", "terminal_connected", "gap"]


def story(bench):
    return [event["type"] for event in bench.host.events if event["type"] in RECOVERY]


async def test_a_server_that_starts_late_is_found(idle_bench):
    terminal = await idle_bench.start()
    assert "cannot connect" in terminal.status().problem
    assert idle_bench.keeper is None
    assert terminal.affinity(NOBODY) == Affinity.NONE

    idle_bench.mux.start()
    await idle_bench.event("terminal_connected")
    assert terminal.status().sessions == ["default"]
    assert story(idle_bench) == ["terminal_connected"]


async def test_a_server_that_dies_is_noticed_although_its_sockets_live_on(bench):
    await bench.act("new-window")
    await bench.type("(trap '' HUP; sleep 300 &)\r", pane=2)
    await bench.event("command_finished", pane_id=2)
    keeper = bench.keeper
    bench.mux.kill()
    await bench.event("terminal_disconnected")
    await until(lambda: not alive(keeper))

    bench.mux.start()
    await bench.event("terminal_connected", count=2)
    assert await bench.run("false") == 1
    assert story(bench) == RECOVERY


async def test_a_server_that_hangs_is_waited_for_and_unharmed(bench):
    await bench.type("while sleep 0.02; do echo busy; done\r")
    with bench.mux.frozen():
        await bench.event("terminal_disconnected", reason="traa.sh does not answer")
        with pytest.raises(WavedError, match="does not answer"):
            await bench.terminal.read_pane(NOBODY, address(), 0)
    await bench.event("gap")

    assert "busy" in (await bench.terminal.read_pane(NOBODY, address(), 0)).text
    assert story(bench) == RECOVERY


async def test_a_misspelt_session_is_never_created(bench):
    terminal = await bench.restart(sessions=["defualt"])
    with pytest.raises(WavedError, match="no session 'defualt'"):
        await terminal.place(NOBODY, Placement(session="defualt"))

    assert bench.mux.sessions() == ("default",)
    assert terminal.status().sessions == []
    assert any("no session 'defualt'" in found.message for found in await terminal.diagnose())


async def test_a_session_that_has_ended_is_not_asked_anything(bench):
    bench.mux.create("dev")
    terminal = await bench.restart(heartbeat=60)
    await bench.type("exit\r", "dev")
    await until(lambda: "dev" not in bench.mux.sessions())

    with pytest.raises(WavedError, match="no session 'dev'"):
        await terminal.read_pane(NOBODY, address(1, "dev"), 0)
    assert bench.mux.sessions() == ("default",)


async def test_sessions_beyond_the_end_of_the_list_stay_joined(bench):
    names = [f"{n}".ljust(63, "x") for n in range(9)]
    for name in names:
        bench.mux.create(name)
        await bench.event("layout_changed", session=name)

    assert await bench.run("(exit 4)") == 4
    assert bench.terminal.status().sessions == [*names, "default"]
    assert any("511 bytes" in found.message for found in await bench.terminal.diagnose())


async def test_a_name_that_the_server_cut_in_mid_character_still_works(bench):
    bench.mux.create("\xe9" * 32)
    name = "\xe9" * 31 + "\ufffd"
    await bench.event("layout_changed", session=name)
    await bench.restart()

    assert await bench.run("false", address(1, name)) == 1
    assert len(bench.mux.sessions()) == 2
    assert not bench.events("gap")


async def test_tcp_gives_events_and_hosts_no_jobs(idle_bench):
    idle_bench.mux.start(tcp=True)
    terminal = await idle_bench.start(host="127.0.0.1", port=idle_bench.mux.port)

    assert await idle_bench.run("(exit 5)") == 5
    assert terminal.affinity(NOBODY) == Affinity.NONE
    with pytest.raises(WavedError, match="host_jobs"):
        await terminal.place(NOBODY, Placement())
    with pytest.raises(WavedError, match="type `exit`"):
        await terminal.close_pane(NOBODY, address())


async def assert_may_only_look(terminal, pane):
    assert await terminal.read_pane(NOBODY, pane, 0)
    for attempt in (
        terminal.send(NOBODY, pane, "x", []),
        terminal.wait_idle(NOBODY, pane),
        terminal.signal_pane(NOBODY, pane, "TERM"),
        terminal.close_pane(NOBODY, pane),
        terminal.act(NOBODY, pane.session, "split-h", None),
        terminal.place(NOBODY, Placement(session=pane.session)),
    ):
        with pytest.raises(WavedError) as refusal:
            await attempt
        assert refusal.value.code == "denied"


async def test_read_only_is_obeyed_where_the_server_has_no_roles(bench):
    terminal = await bench.restart(read_only=True)
    await assert_may_only_look(terminal, address())
    assert terminal.affinity(NOBODY) == Affinity.NONE


async def test_passwords_give_roles_and_a_refused_one_is_not_tried_again(
    idle_bench, folder, monkeypatch
):
    monkeypatch.setattr(roster, "RETRY_AFTER", 0)
    bench, vault, file = idle_bench, address(1, "vault"), folder / "password"
    bench.mux.start(encrypted="vault")
    terminal = await bench.start()
    assert "no password is configured" in terminal.status().problem

    file.write_text("wrong\n")
    terminal = await bench.restart(password_file=str(file))
    await terminal.sessions(NOBODY)
    assert "refused the password" in terminal.status().problem
    assert REAL or bench.mux.log.read_text().count("refused") == 1

    file.write_text(f"\ufeff{READ_PASSWORD}\r\n", encoding="utf-8")
    await until(lambda: "vault" in terminal.status().sessions)
    await assert_may_only_look(terminal, vault)

    file.write_text(WRITE_PASSWORD)
    await bench.restart()
    assert await bench.run("(exit 6)", vault) == 6

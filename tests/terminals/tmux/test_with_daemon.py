"""tmux under a real daemon: being found, and being left unharmed however the daemon ends."""

import os
import select
import signal
import time

import psutil
import pytest

from tests.support.waiting import alive, until
from waved_protocol.messages.panes import SendPane, WaitPane


def clients(tmux):
    return tmux("list-clients", "-F", "#{client_pid}").split()


def test_a_caller_inside_tmux_needs_no_configuration(sandbox, tmux):
    waved = sandbox.start()
    inside = tmux.inside() | {"PATH": f"{tmux.program.removesuffix('/tmux')}:{waved.env['PATH']}"}
    assert not clients(tmux)
    ran = waved.wavectl("run", "-c", 'echo "$TMUX_PANE"; exit 3', env=inside, check=3)
    assert ran.stdout == "%1\n"
    assert waved.client.show(1).pane == "tmux:dev:1"
    assert tmux.show("dev:", "#{pane_id}") == "%0"
    waved.restart()
    assert until(lambda: waved.events("gap"))[0]["reason"] == "the daemon was not running"
    assert "job 1 failed" in waved.wavectl("pane", "read", "tmux:dev:1", check=0).stdout
    until(lambda: len(clients(tmux)) == 1, "one client")
    tmux.kill_server()
    until(lambda: all(each.kind != "tmux" for each in waved.client.status().terminals))
    assert waved.wavectl("run", "--", "echo", "on", env=inside, check=0).stdout == "on\n"


def test_a_job_runs_headless_when_its_server_has_gone(sandbox, tmux):
    waved = sandbox.start(tmux.config())
    env = waved.env | tmux.inside()
    tmux.kill_server()
    job = waved.wait(waved.submit("true", env=env))
    assert (job.state, job.terminal) == ("succeeded", "local")
    assert tmux.run("has-session").returncode


@pytest.mark.slow
def test_a_runners_events_keep_their_job_when_the_session_is_renamed(sandbox, tmux):
    waved = sandbox.start(tmux.config())
    job = waved.running(waved.submit("until [ -e go ]; do sleep 0.01; done", on="tmux"))
    tmux("rename-session", "-t", "dev", "later")
    until(lambda: any("renamed_from" in event for event in waved.events("layout_changed")))
    (waved.work / "go").touch()
    assert until(lambda: waved.events("command_finished"))[0]["job"] == job.id
    waved.wavectl("pane", "read", job.pane, check=0)


@pytest.mark.parametrize(
    "ending",
    [
        signal.SIGKILL,
        *(pytest.param(each, marks=pytest.mark.slow) for each in (signal.SIGTERM, signal.SIGSTOP)),
    ],
    ids=lambda ending: ending.name,
)
def test_a_printing_pane_runs_on_whatever_happens_to_the_daemon(sandbox, tmux, ending):
    waved = sandbox.start(tmux.config())
    script = "until [ -e go ]; do seq 1000; done; seq 200000; touch done; exec sleep 600"
    tmux("new-window", "-d", "-c", str(waved.work), script)
    until(lambda: clients(tmux), "a client")
    helpers = psutil.Process(waved.daemon.pid).children()
    waved.daemon.send_signal(ending)
    (waved.work / "go").touch()
    until((waved.work / "done").exists, "the pane to finish")
    until(lambda: not clients(tmux), "tmux to be rid of the client")
    if ending == signal.SIGSTOP:
        waved.daemon.send_signal(signal.SIGCONT)
        until(lambda: waved.events("gap"), "a gap")
        waved.client.call(SendPane(pane="tmux:dev:0", text="(exit 4)", enter=True))
        assert waved.client.call(WaitPane(pane="tmux:dev:0")).exit_code == 4
    else:
        until(lambda: not any(alive(helper.pid) for helper in helpers), "its helpers to end")


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGTERM], ids=lambda ending: ending.name)
def test_a_clients_input_stays_open_until_the_server_has_let_it_go(sandbox, tmux, ending):
    """The server can die of that pipe's end, if it has output queued for the client."""
    waved = sandbox.start(tmux.config())
    until(lambda: waved.events("terminal_connected"))
    [client] = clients(tmux)
    commands = os.open(f"/proc/{client}/fd/0", os.O_RDONLY | os.O_NONBLOCK)
    server = psutil.Process(int(tmux.show("dev", "#{pid}")))
    helpers = psutil.Process(waved.daemon.pid).children()
    server.suspend()
    try:
        waved.stop(ending)
        ends = select.poll()
        ends.register(commands, select.POLLHUP)
        assert not ends.poll(100)
    finally:
        server.resume()
        os.close(commands)
    until(lambda: not any(alive(helper.pid) for helper in helpers), "its helpers to end")
    assert not clients(tmux)


def test_a_daemon_that_dies_with_its_pipe_full_does_not_freeze_the_server(sandbox, tmux):
    waved = sandbox.start(tmux.config())
    until(lambda: waved.events("terminal_connected"))
    [client] = map(int, clients(tmux))
    helpers = psutil.Process(waved.daemon.pid).children()
    [watchdog] = [each for each in helpers if "watchdog" in each.cmdline()[-1]]
    watchdog.suspend()
    try:
        waved.daemon.send_signal(signal.SIGSTOP)
        tmux("new-window", "-d", "yes")
        with open(f"/proc/{client}/fd/1", "r+b", buffering=0) as output:
            until(lambda: not select.select([], [output], [], 0)[1], "a full pipe")
            waved.kill()
            # Time for the client's exit to make writes block, and for the server to try one.
            time.sleep(0.1)
            output.read(4096)
            time.sleep(0.1)
    finally:
        watchdog.resume()
    until(lambda: not alive(watchdog.pid), "the watchdog to end")
    assert not clients(tmux)

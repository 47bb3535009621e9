"""Panes are scarce in traa.sh, so a restart must not waste one whose runner is still starting."""

import json
import os
import signal
import sqlite3
import time
from contextlib import closing

import pytest

from tests.support.tmux import PrivateTmux
from tests.support.traash.mux import PrivateMux
from tests.support.waiting import pid_in, until
from tests.terminals.contract.shells import shell_environment
from waved.jobs.runners.pool import INHERITED_START_SECONDS
from waved.runner.processes import runner_exists

SLOW_START = """
import os, sys, time
if "waved.runner" in sys.orig_argv:
    with open("{work}/started", "a") as started:
        print(os.getpid(), file=started)
    while not os.path.exists("{work}/go"):
        time.sleep(0.01)
    import waved.runner.runner
    open("{work}/loaded", "w").close()
"""


@pytest.fixture
def tmux(sandbox):
    with closing(PrivateTmux(sandbox.runtime, sandbox.env)) as server:
        server.new_session("dev")
        yield server


def seats(sandbox):
    with closing(sqlite3.connect(sandbox.state / "waved.db")) as db:
        rows = db.execute("SELECT name, value FROM notes WHERE name LIKE 'runner:%'")
        return {name: json.loads(seat) for name, seat in rows}


def kill_daemon_while_a_runner_starts(sandbox, tmux, noted):
    """`noted` changes what the daemon has stored about that runner."""
    (sandbox.home / "sitecustomize.py").write_text(SLOW_START.format(work=sandbox.work))
    env = {"PYTHONPATH": str(sandbox.home)}
    job = sandbox.start(tmux.config(), env).submit("echo $PPID", on="tmux")
    runner = pid_in(sandbox.work / "started")
    until(lambda: any(seat["pane"] for seat in seats(sandbox).values()))
    sandbox.kill()
    ((name, seat),) = seats(sandbox).items()
    with closing(sqlite3.connect(sandbox.state / "waved.db", isolation_level=None)) as db:
        changed = json.dumps(seat | noted).encode()
        db.execute("UPDATE notes SET value = ? WHERE name = ?", (changed, name))
    return job, runner, env


def test_a_runner_that_never_came_is_not_awaited_anew_after_each_restart(sandbox, tmux):
    job, runner, _ = kill_daemon_while_a_runner_starts(sandbox, tmux, {"due_at": 1})
    [forsaken] = seats(sandbox)
    os.kill(runner, signal.SIGKILL)
    until(lambda: not runner_exists(forsaken.removeprefix("runner:")))
    sandbox.start().client.publish("commits what came before")
    assert forsaken not in seats(sandbox)
    assert sandbox.wait(job).state == "succeeded"


def test_a_runner_behind_a_slow_shell_is_awaited_through_restarts(sandbox):
    env = sandbox.env | shell_environment(sandbox.home, "bash") | {"PATH": sandbox.env["PATH"]}
    for name in (".bashrc", ".bash_profile"):
        with (sandbox.home / name).open("a") as startup:
            startup.write(f"until [ -e {sandbox.work}/go ]; do sleep 0.01; done\n")
    with closing(PrivateMux(env)) as mux:
        mux.start()
        sandbox.start()
        until(lambda: sandbox.events("terminal_connected"))
        job = sandbox.submit("true", on="traash")
        until(lambda: any(seat["pane"] for seat in seats(sandbox).values()))
        [first] = seats(sandbox)
        sandbox.kill()
        time.sleep(INHERITED_START_SECONDS)
        sandbox.start().client.publish("commits what came before")
        (sandbox.work / "go").touch()
        assert sandbox.wait(job).state == "succeeded"
        assert list(seats(sandbox)) == [first]


@pytest.mark.parametrize("noted", [{}, {"pane": None}, {"due_at": 1}], ids=str)
def test_a_runner_that_was_starting_when_its_daemon_died_gets_the_job(sandbox, tmux, noted):
    job, runner, env = kill_daemon_while_a_runner_starts(sandbox, tmux, noted)
    (sandbox.work / "go").touch()
    until((sandbox.work / "loaded").exists)
    record = sandbox.start(env=env).wait(job)
    assert (record.terminal, int(sandbox.client.output(job))) == ("tmux", runner)
    assert (sandbox.work / "started").read_text().split() == [str(runner)]

"""The daemon's socket, state directory, database or installation disappears while it runs."""

import json
import os
import shutil
import signal
import sqlite3
import subprocess
import sys
import sysconfig
from contextlib import closing

import pytest

from tests.support.python_patch import install_python_patch
from tests.support.waiting import PATIENCE, alive, pid_in, until
from waved_protocol.errors import WavedError
from waved_protocol.messages.jobs import Retry, SetQueue

AUTOSTART = {"WAVED_AUTOSTART": "1"}
WAIT_FOR_FILE = "echo $$ > pid; until [ -e go ]; do sleep 0.02; done; echo finished"


def run_hello(sandbox, **env):
    assert sandbox.wavectl("run", "--", "echo", "hello", env=env, check=0).stdout == "hello\n"


def remove_runtime_directory(sandbox):
    """Renamed first, so that the daemon cannot bind its socket in the middle of the removal."""
    shutil.rmtree(sandbox.runtime.rename(sandbox.root / "removed-runtime"))


def get_problems(sandbox):
    findings = json.loads(sandbox.wavectl("doctor", "--json", check=1).stdout)
    return {finding["subject"]: finding for finding in findings if finding["level"] == "problem"}


def test_socket_is_bound_again_after_runtime_directory_is_recreated(waved):
    remove_runtime_directory(waved)
    waved.runtime.mkdir()
    run_hello(waved, **AUTOSTART)
    until(lambda: os.path.exists(waved.socket), "the socket")
    assert waved.json("status", "--json")["pid"] == waved.daemon.pid


@pytest.mark.slow
def test_daemon_listens_in_state_directory_while_runtime_directory_is_gone(waved):
    remove_runtime_directory(waved)
    nested = waved.wavectl("run", "--", "wavectl", "run", "--", "echo", "nested", check=0)
    assert nested.stdout == "nested\n"
    assert not waved.runtime.exists()
    waved.runtime.mkdir()
    until(lambda: waved.json("status", "--json")["socket"] == waved.socket, "the first socket")


def block_both_socket_paths(sandbox):
    (sandbox.state / "fallback.sock").touch()
    remove_runtime_directory(sandbox)


@pytest.mark.slow
def test_doctor_and_shutdown_work_without_any_socket(waved):
    block_both_socket_paths(waved)
    problem = get_problems(waved)["socket"]
    assert f"pid {waved.daemon.pid}" in problem["message"]
    assert "wavectl shutdown" in problem["mend"]
    assert waved.wavectl("shutdown", check=0).stderr == ""
    assert waved.daemon.wait(PATIENCE) == 0


def test_shutdown_spares_daemon_of_another_socket(shared):
    env = {"WAVED_SOCKET": str(shared.root / "other.sock")}
    assert "not running" in shared.wavectl("shutdown", env=env, check=0).stderr
    assert shared.socket in shared.wavectl("run", "true", env=env | AUTOSTART, check=125).stderr
    assert shared.daemon.poll() is None


@pytest.mark.slow
def test_shutdown_does_not_signal_stale_pid_in_lock_file(waved):
    bystander = waved.spawn(["sleep", "99"])
    (waved.state / "daemon.lock").write_text(f"{bystander.pid}\n")
    block_both_socket_paths(waved)
    assert f"not by process {bystander.pid}" in waved.wavectl("shutdown", check=1).stderr
    assert bystander.poll() is None


@pytest.mark.parametrize("pattern", ["waved.db*", "waved.db", "waved.db-wal"])
def test_removed_database_is_restored_before_next_job_is_acknowledged(waved, pattern):
    earlier = waved.wait(waved.submit("echo earlier")).id
    for path in list(waved.state.glob(pattern)):
        path.unlink()
    later = waved.submit("echo later")
    waved.restart()
    outputs = [waved.client.output(waved.wait(job).id) for job in (earlier, later)]
    assert outputs == [b"earlier\n", b"later\n"]


@pytest.mark.slow
def test_removed_database_is_restored_while_no_request_comes(waved):
    seq = waved.client.publish("kept")
    for path in list(waved.state.glob("waved.db*")):
        path.unlink()
    until(lambda: "database_restored" in waved.log, "the restoration")
    waved.restart()
    assert waved.client.status().seq == seq


def test_replaced_database_is_left_alone_and_work_is_rejected(waved):
    replacement = waved.root / "replacement.db"
    with closing(sqlite3.connect(replacement)) as db:
        db.execute("CREATE TABLE other (value)")
    content = replacement.read_bytes()
    with waved.connect() as raw:
        replacement.replace(waved.state / "waved.db")
        raw.send(op="submit", argv=["true"])
        # The daemon may notice by itself first, and hang up.
        assert b'"result"' not in read_line_or_eof(raw)
    assert waved.daemon.wait(PATIENCE) == 1
    assert (waved.state / "waved.db").read_bytes() == content
    assert "waved.db was replaced" in waved.log


def read_line_or_eof(raw):
    try:
        return raw.reader.readline()
    except ConnectionError:
        return b""


def test_removed_state_directory_ends_daemon_and_its_waiting_clients(waved):
    job = waved.submit(WAIT_FOR_FILE)
    pid_in(waved.work / "pid")
    with waved.connect() as raw:
        raw.send(op="wait", job=job)
        raw.ask(op="status")
        waved.state.rename(waved.root / "removed")
        run_hello(waved, **AUTOSTART)
        error = raw.receive()["error"]
    assert (error["code"], str(waved.state) in error["message"]) == ("storage", True)
    assert waved.daemon.wait(PATIENCE) == 1


@pytest.mark.parametrize(
    "name", ["jobs", "environments", "markers", "runner", "runners.sock", "socket-path"]
)
@pytest.mark.slow
def test_removed_state_entry_is_created_again(waved, name):
    waved.client.call(SetQueue(paused=True))
    queued = waved.submit("echo $WORD", set_env={"WORD": "queued"})
    subprocess.run(["rm", "-r", waved.state / name], check=True)
    later = waved.submit("echo later")
    waved.client.call(SetQueue(paused=False))
    outputs = [waved.client.output(waved.wait(job).id) for job in (queued, later)]
    assert outputs == [b"queued\n", b"later\n"]
    until((waved.state / name).exists, name)


@pytest.mark.slow
def test_job_whose_marker_was_removed_does_not_run_twice(waved):
    job = waved.submit(f"echo run >> runs; echo $PPID > runner; {WAIT_FOR_FILE}")
    runner_pid = pid_in(waved.work / "runner")
    waved.stop()
    shutil.rmtree(waved.state / "markers")
    (waved.work / "go").touch()
    until(lambda: not alive(runner_pid), "the runner to exit")
    assert waved.start().wait(job).state == "lost"
    assert (waved.work / "runs").read_text() == "run\n"


@pytest.fixture
def movable_python(sandbox):
    """The interpreter of a virtual environment that uses this installation's packages."""
    directory = sandbox.root / "venv"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", directory], check=True)
    (site_packages,) = directory.glob("lib/python3.*/site-packages")
    statement = f"import site; site.addsitedir({sysconfig.get_path('purelib')!r})"
    (site_packages / "outer.pth").write_text(f"{statement}\n")
    return directory / "bin" / "python"


def test_missing_installation_rejects_new_jobs_and_holds_queued_ones(sandbox, movable_python):
    sandbox.prefix = [movable_python]
    sandbox.start().client.call(SetQueue(paused=True))
    queued, ended = sandbox.submit("echo queued"), sandbox.submit("true")
    sandbox.client.cancel(ended)
    moved = (sandbox.root / "venv").rename(sandbox.root / "moved")

    assert str(movable_python) in sandbox.wavectl("run", "true", env=AUTOSTART, check=125).stderr
    with pytest.raises(WavedError, match="installation"):
        sandbox.client.call(Retry(job=ended))
    assert str(movable_python) in get_problems(sandbox)["installation"]["message"]
    sandbox.client.call(SetQueue(paused=False))
    assert str(movable_python) in sandbox.client.show(queued).held

    moved.rename(sandbox.root / "venv")
    assert sandbox.client.output(sandbox.wait(queued).id) == b"queued\n"


def test_autostarted_daemon_with_missing_installation_hands_over(sandbox, movable_python):
    first = sandbox.spawn([movable_python, "-m", "waved.cli", "run", "true"], AUTOSTART)
    assert first.wait(PATIENCE) == 0
    (sandbox.root / "venv").rename(sandbox.root / "moved")
    run_hello(sandbox, **AUTOSTART)
    assert [job["state"] for job in sandbox.json("list", "--json")] == ["succeeded"] * 2


@pytest.mark.slow
def test_doctor_reports_library_missing_from_installation(sandbox):
    install_python_patch(sandbox, "")
    sandbox.start()
    install_python_patch(sandbox, "import sys; sys.modules['psutil'] = None")
    del sandbox.env["PYTHONPATH"]
    assert "psutil" in get_problems(sandbox)["installation"]["message"]


@pytest.mark.parametrize("removed", ["waved.db", ""], ids=["database", "directory"])
@pytest.mark.slow
def test_job_from_before_reset_does_not_overwrite_output_of_new_job(waved, removed):
    waved.submit(f"echo $PPID > runner; {WAIT_FOR_FILE}")
    runner_pid = pid_in(waved.work / "runner")
    waved.stop()
    subprocess.run(["rm", "-r", waved.state / removed], check=True)
    waved.start().restart()
    job = waved.wait(waved.submit("echo new result")).id
    (waved.work / "go").touch()
    until(lambda: not alive(runner_pid), "the earlier runner to exit")
    assert waved.client.output(job) == b"new result\n"


@pytest.mark.slow
def test_running_job_reaches_daemon_after_runtime_directory_is_removed(waved):
    job = waved.submit(f"{WAIT_FOR_FILE}; wavectl run -- echo nested")
    pid_in(waved.work / "pid")
    remove_runtime_directory(waved)
    (waved.work / "go").touch()
    assert waved.client.output(waved.wait(job).id) == b"finished\nnested\n"


@pytest.mark.slow
def test_doctor_and_shutdown_work_on_stopped_process(waved):
    waved.daemon.send_signal(signal.SIGSTOP)
    assert "has not answered" in get_problems(waved)["daemon"]["message"]
    waved.wavectl("shutdown", check=0)
    assert waved.daemon.wait(PATIENCE) == 0

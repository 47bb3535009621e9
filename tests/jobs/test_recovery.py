import json
import os
import resource
import signal
import sqlite3
import subprocess

import psutil
import pytest

from tests.support.waiting import PATIENCE, alive, pid_in, until
from waved_protocol.messages.jobs import SetQueue

ONCE = "echo $$ >> runs; echo $PPID > runner; until [ -e go ]; do sleep 0.02; done; echo ok"


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
@pytest.mark.parametrize("ends", ["while the daemon is away", "afterwards"])
def test_a_job_outlives_the_daemon_and_runs_once(waved, number, ends):
    client = waved.start_wavectl("run", "-c", ONCE + "; exit 5")
    runner = pid_in(waved.work / "runner")
    waved.stop(number)
    if ends == "afterwards":
        waved.start()
        (waved.work / "go").touch()
    else:
        (waved.work / "go").touch()
        until(lambda: not alive(runner))
        waved.start()
    assert (client.stdout.read(), client.wait(), client.stderr.read()) == (b"ok\n", 5, b"")
    assert len((waved.work / "runs").read_text().split()) == 1
    assert [event["type"] for event in waved.events("job_*")] == [
        *("job_queued", "job_started", "job_finished")
    ]
    until(lambda: not list((waved.state / "markers").iterdir()))


def test_streamed_input_goes_on_through_a_restart(waved):
    client = waved.start_wavectl("run", "--", "cat", stdin=subprocess.PIPE, bufsize=0)
    client.stdin.write(b"before\n")
    assert client.stdout.readline() == b"before\n"
    waved.restart()
    assert client.communicate(b"after\n", PATIENCE)[0] == b"after\n"


def test_queued_jobs_keep_their_order_keys_and_environments(waved):
    waved.client.call(SetQueue(paused=True))
    first = waved.submit("echo $WORD", set_env={"WORD": "kept"}, key="k")
    second = waved.submit("true", after=[first])
    waved.restart()
    assert waved.submit("false", key="k") == first
    waved.client.call(SetQueue(paused=False))
    assert waved.wait(second).state == "succeeded"
    assert waved.client.output(first) == b"kept\n"


def test_a_timeout_needs_no_daemon(waved):
    job = waved.submit(ONCE, timeout=1)
    pid = pid_in(waved.work / "runs")
    waved.kill()
    until(lambda: not alive(pid))
    assert waved.start().wait(job).state == "timed_out"


@pytest.mark.parametrize("daemon", ["up", "down"])
def test_a_job_whose_runner_dies_is_lost_ended_and_never_rerun(waved, daemon):
    script = "(setsid sleep 99 & echo $! > escaped); env -i sleep 99 & echo $! > bare; " + ONCE
    job = waved.submit("echo partial; " + script, retries=3)
    bystander = waved.spawn(["sleep", "99"])
    runner = pid_in(waved.work / "runner")
    until(lambda: waved.client.output(job))
    if daemon == "down":
        waved.kill()
    os.kill(runner, signal.SIGKILL)
    if daemon == "down":
        waved.start()
    record = waved.wait(job)
    assert (record.state, record.attempt, waved.client.output(job)) == ("lost", 1, b"partial\n")
    assert not any(alive(pid_in(waved.work / name)) for name in ("runs", "escaped", "bare"))
    assert bystander.poll() is None
    assert waved.wait(waved.submit("true")).state == "succeeded"


def dispatch_to_a_frozen_runner(waved):
    waved.wait(waved.submit("echo $PPID > runner"))
    runner = psutil.Process(pid_in(waved.work / "runner"))
    runner.suspend()
    until(lambda: runner.status() == psutil.STATUS_STOPPED)
    job = waved.submit("echo ran >> runs")
    waved.running(job)
    return runner, job


def test_a_job_that_its_runner_never_claimed_goes_to_another(waved):
    runner, job = dispatch_to_a_frozen_runner(waved)
    runner.kill()
    record = waved.wait(job)
    assert (record.state, record.attempt) == ("succeeded", 1)
    assert (waved.work / "runs").read_text() == "ran\n"


def test_a_dispatch_that_crosses_a_restart_runs_once(waved):
    runner, job = dispatch_to_a_frozen_runner(waved)
    waved.restart()
    runner.resume()
    assert waved.wait(job).state == "succeeded"
    assert (waved.work / "runs").read_text() == "ran\n"


def test_a_cancel_reaches_a_runner_that_was_away(waved):
    job = waved.submit(ONCE)
    runner = psutil.Process(pid_in(waved.work / "runner"))
    runner.suspend()
    waved.restart()
    with waved.connect() as raw:
        raw.send(op="cancel", job=job)
        raw.ask(op="status")
    waved.restart()
    runner.resume()
    assert waved.wait(job).state == "cancelled"


def test_after_a_reboot_running_jobs_are_lost_and_queued_ones_go_on_headless(waved):
    queued = waved.submit("echo $WORD", set_env={"WORD": "kept"}, delay=99)
    runner, dispatched = dispatch_to_a_frozen_runner(waved)
    waved.kill()
    runner.kill()
    with sqlite3.connect(waved.state / "waved.db") as db:
        for job, record, plan in db.execute("SELECT id, record, plan FROM jobs").fetchall():
            record = json.loads(record) | {"terminal": "gone-since"}
            plan = json.loads(plan) | {
                "boot_id": "earlier",
                "not_before": 0,
                "terminal_named": True,
            }
            blobs = [json.dumps(each).encode() for each in (record, plan)]
            db.execute("UPDATE jobs SET record = ?, plan = ? WHERE id = ?", (*blobs, job))
    waved.start()
    assert waved.wait(dispatched).reason == "the machine restarted while it ran"
    assert (waved.wait(queued).terminal, waved.client.output(queued)) == ("local", b"kept\n")


def test_the_input_of_a_job_that_was_never_committed_is_removed(waved):
    queued = waved.submit("cat", stdin="kept", delay=99)
    waved.kill()
    folder = waved.state / "jobs" / "0"
    (folder / f"{queued + 1}.stdin").write_text("a prompt")
    waved.start()
    assert [path.name for path in folder.iterdir()] == [f"{queued}.stdin"]


def job_whose_outcome_cannot_be_written(waved):
    job = waved.submit(f"({ONCE}) >/dev/null; exit 5")
    runner = psutil.Process(pid_in(waved.work / "runner"))
    runner.rlimit(resource.RLIMIT_FSIZE, (0, 0))
    return job, runner


def test_a_runner_that_alone_knows_an_outcome_waits_for_the_next_daemon(waved):
    job, runner = job_whose_outcome_cannot_be_written(waved)
    waved.kill()
    (waved.work / "go").touch()
    until(lambda: not runner.children())
    record = waved.start().wait(job)
    assert (record.state, record.exit_code) == ("failed", 5)


def test_a_runner_leaves_with_the_daemon_that_has_recorded_its_outcome(waved):
    job, runner = job_whose_outcome_cannot_be_written(waved)
    (waved.work / "go").touch()
    assert waved.wait(job).exit_code == 5
    waved.stop()
    until(lambda: not alive(runner.pid), "the runner to leave")

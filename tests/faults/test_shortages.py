"""A daemon without descriptors, disk or a reader keeps its jobs, and recovers by itself."""

import os
import resource
import subprocess
from contextlib import contextmanager, suppress

import psutil
import pytest

from tests.faults.disk import can_mount, give_small_disk
from tests.support.programs import needs
from tests.support.waiting import PATIENCE, alive, pid_in, until
from waved_protocol.errors import WavedError
from waved_protocol.messages.jobs import Clean, Retry, SetQueue


@contextmanager
def without_descriptors(sandbox):
    daemon = psutil.Process(sandbox.daemon.pid)
    usual = daemon.rlimit(resource.RLIMIT_NOFILE)
    daemon.rlimit(resource.RLIMIT_NOFILE, (3, usual[1]))
    yield
    daemon.rlimit(resource.RLIMIT_NOFILE, usual)


@pytest.fixture
def disk(sandbox):
    needs("unshare", "nsenter")
    if not can_mount():
        pytest.skip("needs root or user namespaces, to mount a small disk")
    return give_small_disk(sandbox)


def until_storage_fails(sandbox):
    until(lambda: "cannot write" in " ".join(sandbox.client.status().notices), "the notice")


def fill_the_reserve_too(sandbox, disk):
    disk.fill()
    with pytest.raises(WavedError):
        sandbox.client.publish("large", os.urandom(3_000_000).hex())
    disk.fill()


def test_queued_jobs_outlast_a_lack_of_descriptors(waved):
    waved.client.call(SetQueue(paused=True))
    jobs = [waved.submit("true") for _ in range(8)]
    with without_descriptors(waved):
        waved.client.call(SetQueue(paused=False))
        until(lambda: "Too many open files" in waved.log, "a runner that cannot start")
    assert {waved.wait(job).state for job in jobs} == {"succeeded"}


@pytest.mark.parametrize("spare", [2, 3])
def test_a_runner_that_cannot_start_costs_no_descriptor(waved, spare):
    daemon = psutil.Process(waved.daemon.pid)
    waved.client.call(SetQueue(paused=True))
    job = waved.submit("true")
    usual, before = daemon.rlimit(resource.RLIMIT_NOFILE), daemon.num_fds()
    daemon.rlimit(resource.RLIMIT_NOFILE, (before + spare, usual[1]))
    waved.client.call(SetQueue(paused=False))
    until(lambda: "Too many open files" in waved.log, "a runner that cannot start")
    waved.client.cancel(job)
    daemon.rlimit(resource.RLIMIT_NOFILE, usual)
    until(lambda: daemon.num_fds() <= before, "the return of every descriptor")


def test_a_runner_that_dies_during_a_lack_of_descriptors_is_noticed_afterwards(waved):
    job = waved.submit("echo $PPID >runner; echo $$ >job; exec sleep 600")
    survivor = pid_in(waved.work / "job")
    with without_descriptors(waved):
        psutil.Process(pid_in(waved.work / "runner")).kill()
        waved.client.wait(job, timeout=0.3)
    assert waved.wait(job).state == "lost"
    assert not alive(survivor)


def test_streamed_input_outlasts_a_lack_of_descriptors(waved):
    run = waved.start_wavectl("run", "--", "cat", stdin=subprocess.PIPE, bufsize=0)
    run.stdin.write(b"before\n")
    assert run.stdout.readline() == b"before\n"
    with without_descriptors(waved):
        run.stdin.write(b"during\n")
        waved.client.wait(1, timeout=0.3)
    assert run.communicate(b"after\n", PATIENCE) == (b"during\nafter\n", b"")
    assert run.returncode == 0


def test_the_next_daemon_finishes_a_removal_that_was_cut_short(waved):
    waved.wait(waved.submit("echo output"))
    with without_descriptors(waved), suppress(WavedError):
        waved.client.call(Clean())
    waved.restart()
    waved.client.call(Clean())
    until(lambda: not any(waved.state.glob("jobs/*/*")), "the removal of the job's files")


def test_a_full_disk_refuses_new_jobs_and_keeps_queued_ones(sandbox, disk):
    sandbox.start()
    sandbox.wait(sandbox.submit("true"))
    sandbox.client.call(SetQueue(paused=True))
    jobs = [sandbox.submit(f"echo {n} >>runs") for n in range(8)]
    disk.fill()
    sandbox.wavectl("resume")
    until_storage_fails(sandbox)
    with pytest.raises(WavedError, match="free some disk space") as refusal:
        sandbox.submit("echo refused >>runs")
    assert refusal.value.code == "storage"
    disk.free()
    assert {sandbox.wait(job).state for job in jobs} == {"succeeded"}
    assert sorted((sandbox.work / "runs").read_text().split()) == list("01234567")


def test_a_running_job_can_finish_in_the_space_that_was_set_aside(sandbox, disk):
    sandbox.start()
    job = sandbox.submit("echo $$ >job; until [ -e go ]; do sleep 0.01; done; seq 100000")
    pid_in(sandbox.work / "job")
    disk.fill()
    with pytest.raises(WavedError):
        sandbox.submit("true", stdin="x" * 100_000)
    (sandbox.work / "go").touch()
    assert sandbox.wait(job).state == "succeeded"
    assert sandbox.client.output(job).split()[-1] == b"100000"


def test_the_daemon_starts_on_a_full_disk_and_clean_makes_room(sandbox, disk):
    job = sandbox.start().submit("head -c 20000000 /dev/zero")
    sandbox.wait(job)
    sandbox.stop()
    disk.fill()
    sandbox.start()
    until_storage_fails(sandbox)
    assert sandbox.client.call(Clean()).removed == [job]
    until(lambda: not sandbox.client.status().notices, "recovery")
    assert sandbox.wait(sandbox.submit("true")).state == "succeeded"


def test_a_repeated_key_is_not_refused_while_commits_fail(sandbox, disk):
    sandbox.start()
    job = sandbox.submit("true", key="once", delay=600)
    fill_the_reserve_too(sandbox, disk)
    # A change that cannot be refused stays pending, and so every commit fails.
    with sandbox.connect() as line:
        line.send(op="cancel", job=job)
        until(lambda: sandbox.client.show(job).state == "cancelled", "the cancellation")
        line.send(op="submit", argv=["true"], key="once")
        assert line.receive().get("result", {}).get("id") == job


def test_a_refused_retry_leaves_no_trace(sandbox, disk):
    failed = sandbox.start().wait(sandbox.submit("false")).id
    # It shares the retry's environment file, so that only the commit lacks room.
    sandbox.submit("true", delay=600)
    disk.fill()
    with pytest.raises(WavedError, match="free some disk space"):
        sandbox.client.call(Retry(job=failed, env=sandbox.env))
    disk.free()
    until(lambda: not sandbox.client.status().notices, "recovery")
    assert sandbox.client.show(failed).retried_as is None


def test_cleaning_while_commits_fail_answers_waiters_and_counts_once(sandbox, disk):
    old = sandbox.start().wait(sandbox.submit("true", key="k")).id
    job = sandbox.submit("true", delay=600)
    fill_the_reserve_too(sandbox, disk)
    with sandbox.connect() as line:
        line.send(op="cancel", job=job)
        until(lambda: sandbox.client.show(job).state == "cancelled", "the cancellation")
        assert sandbox.client.call(Clean(jobs=[old, job])).removed == [old, job]
        assert sandbox.client.call(Clean()).removed == []
        disk.free()
        assert line.receive()["result"]["state"] == "cancelled"
    until(lambda: not sandbox.client.status().notices, "recovery")
    assert [event["jobs"] for event in sandbox.events("jobs_removed")] == [[old, job]]
    assert not any(sandbox.client.status().jobs.values())
    assert sandbox.json("stats", "--json")["total"]["jobs"] == 2
    assert sandbox.submit("true", key="k") > job


def test_floods_on_a_small_disk_take_only_the_room_that_they_fill(sandbox, disk):
    job = sandbox.start().submit("head -c 5000000 /dev/zero; exec sleep 99")
    until(lambda: sandbox.client.show(job).stdout_bytes == 5_000_000)
    assert (disk.folder / f"waved/jobs/0/{job}.1.stdout").stat().st_blocks * 512 < 5_100_000


def test_replies_that_are_not_read_do_not_pile_up(waved):
    job = waved.submit("head -c 1000000 /dev/zero")
    waved.wait(job)
    daemon = psutil.Process(waved.daemon.pid)
    before, requests = daemon.memory_info().rss, 150
    with waved.connect() as line:
        line.socket.sendall(f'{{"op":"output","job":{job}}}\n'.encode() * requests)
        line.reader.peek(1)
        waved.client.status()
        assert daemon.memory_info().rss - before < 100e6
        assert all(
            line.reader.readline().startswith(b'{"id":null,"result"') for _ in range(requests)
        )

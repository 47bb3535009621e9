"""A file size limit on the daemon stands in for a full disk; the fault harness fills a real one."""

import resource
import sqlite3

import pytest

from tests.support.waiting import until
from waved.client import WavedError


def limit_files(waved, size):
    resource.prlimit(waved.daemon.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))


def test_new_work_is_refused_and_nothing_is_lost_or_corrupted(waved):
    running = waved.submit("until [ -e go ]; do sleep 0.02; done; echo done")
    waved.running(running)
    waved.wait(waved.submit("true"))
    limit_files(waved, 4096)

    with pytest.raises(WavedError, match="free some disk space") as refusal:
        waved.submit("touch refused")
    assert refusal.value.code == "storage"
    assert "cannot write" in waved.wavectl("publish", "lost", check=1).stderr
    assert "cannot write" in waved.client.status().notices[0]
    (waved.work / "go").touch()

    limit_files(waved, resource.RLIM_INFINITY)
    assert waved.wait(running).state == "succeeded"
    until(lambda: not waved.client.status().notices)
    assert waved.wait(waved.submit("true")).state == "succeeded"
    assert not (waved.work / "refused").exists()
    events = waved.events()
    assert [event["seq"] for event in events] == list(range(1, len(events) + 1))
    assert sum(event["type"] == "job_queued" for event in events) == 3
    waved.kill()
    db = sqlite3.connect(waved.state / "waved.db")
    assert db.execute("PRAGMA integrity_check").fetchone() == ("ok",)


def test_output_can_be_read_while_its_jobs_ending_cannot_be_stored(waved):
    job = waved.submit("head -c 3000000 /dev/zero; until [ -e go ]; do sleep 0.02; done")
    waved.running(job)
    limit_files(waved, 0)
    (waved.work / "go").touch()
    until(lambda: waved.client.status().notices)
    assert waved.client.output(job) == bytes(3_000_000)
    assert len(waved.wavectl("logs", str(job), check=0).stdout) == 3_000_000
    limit_files(waved, resource.RLIM_INFINITY)

import os
import signal

import pytest

from tests.support.waiting import pid_in, until

MIB = 1024 * 1024


@pytest.fixture
def content(sandbox):
    data = os.urandom(13 * MIB + 123)
    (sandbox.work / "source").write_bytes(data)
    return data


def stored(box, job, stream):
    return box.state / "jobs" / "0" / f"{job}.1.{stream}"


@pytest.mark.parametrize("block", [1_001, 70_001, 3 * MIB])
def test_two_floods_are_stored_exactly_and_take_no_more_room(waved, content, block):
    copy = f"dd if=source bs={block} status=none"
    job = waved.wait(waved.submit(f"{copy} >&2 & {copy}; wait"))
    assert (job.stdout_bytes, job.stderr_bytes) == (len(content), len(content))
    for stream in ("stdout", "stderr"):
        file = stored(waved, job.id, stream)
        assert file.read_bytes() == content
        assert file.stat().st_blocks * 512 < len(content) + MIB


def test_a_lost_flood_takes_no_more_room(waved, content):
    job = waved.submit("echo $PPID >runner; cat source; exec sleep 99")
    until(lambda: waved.client.show(job).stdout_bytes == len(content))
    os.kill(pid_in(waved.work / "runner"), signal.SIGKILL)
    assert waved.wait(job).stdout_bytes == len(content)
    assert stored(waved, job, "stdout").stat().st_blocks * 512 < len(content) + MIB


def test_a_flood_is_cut_at_the_very_limit(sandbox, content):
    limit = 5 * MIB + 7
    sandbox.start(f"[jobs]\nmax_output = {limit}")
    job = sandbox.wait(sandbox.submit("cat source"))
    assert (job.state, job.stdout_bytes) == ("failed", limit)
    assert stored(sandbox, job.id, "stdout").read_bytes() == content[:limit]

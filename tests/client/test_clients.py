import asyncio
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.support.waiting import until
from waved.client import AsyncClient, Client, WavedError, calls
from waved.client.wire import EventReader
from waved_protocol.messages.jobs import ListJobs


def test_the_blocking_client(shared):
    with Client(shared.socket) as client:
        since = client.status().seq
        done = client.run(["sh", "-c", "cat; echo $A >&2; exit 2"], stdin="in", env={"A": "é"})
        assert (done.stdout, done.stderr, done.job.exit_code) == (b"in", "é\n".encode(), 2)
        assert client.call(ListJobs(jobs=[done.job.id])).jobs == [done.job]
        client.publish("note", {"n": 1})
        assert next(client.events(since=since, types=["custom"]))["data"] == {"n": 1}
        with pytest.raises(WavedError) as refusal:
            client.show(10**9)
        assert refusal.value.code == "not_found"
        with pytest.raises(TypeError, match="list of arguments"):
            client.submit("make test")


async def test_the_asyncio_client_runs_calls_side_by_side(shared):
    async with AsyncClient(shared.socket) as client:
        slow = await client.submit(["sleep", "99"], env={})
        waiting = asyncio.create_task(client.wait(slow.id))
        results = await asyncio.gather(*(client.run(["echo", str(n)], env={}) for n in range(20)))
        assert [int(result.stdout) for result in results] == list(range(20))
        await client.cancel(slow.id)
        assert (await waiting).state == "cancelled"


async def test_the_asyncio_client_rides_through_a_restart(waved):
    async with AsyncClient(waved.socket) as client:
        events = client.events(since=0, types=["custom"])
        await client.publish("before")
        assert (await anext(events))["name"] == "before"
        job = waved.submit("until [ -e go ]; do sleep 0.02; done")
        waiting = asyncio.create_task(client.wait(job))
        await asyncio.to_thread(waved.restart)
        (waved.work / "go").touch()
        assert (await waiting).state == "succeeded"
        await client.publish("after")
        assert (await anext(events))["name"] == "after"
        await events.aclose()


def test_a_subscription_resumes_after_the_last_whole_stored_event():
    reader = EventReader({"types": ["*"]})
    reader.request()
    assert reader.feed(b'{"id":null,"result":{"seq":4}}\n') == b""
    assert b'"since":4' in reader.request()
    whole = b'{"seq":5,"type":"a"}\n{"type":"pane_output"}\n'
    assert reader.feed(b'{"id":null,"result":{"seq":9}}\n' + whole + b'{"seq":6,"ty') == whole
    assert b'"since":5' in reader.request()


def test_bytes_and_paths_reach_the_job_as_they_are(shared, monkeypatch):
    monkeypatch.chdir(shared.work)
    Path("sub").mkdir()
    Path("input").write_text("from a file")
    script = b'printf "%s|" "$0" "$1" "$A" "${PWD##*/}"; cat'
    argv = ["sh", "-c", script, b"\xff", Path("a b")]
    done = shared.client.run(argv, cwd=Path("sub"), set_env={"A": b"\xfe"}, stdin=b"\0\xfd")
    assert done.stdout == b"\xff|a b|\xfe|sub|\0\xfd"
    assert shared.client.run(["cat"], stdin_file="input").stdout == b"from a file"


def test_threads_that_submit_at_once_keep_the_umask():
    umask, interval = os.umask(0o022), sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    try:
        with ThreadPoolExecutor(8) as pool:
            seen = set(pool.map(lambda _: calls.submission(["true"]).umask, range(4000)))
    finally:
        sys.setswitchinterval(interval)
        left = os.umask(umask)
    assert (seen, left) == ({0o022}, 0o022)


@pytest.mark.parametrize("seen_instead", [None, b"", b"x" * 3_000_000], ids=["own", "no", "other"])
def test_large_output_is_all_from_one_attempt_whatever_file_the_caller_sees(sandbox, seen_instead):
    sandbox.start('[jobs]\nretry_delay = "1ms"')
    script = """
        [ -e go ] && exec echo second
        head -c 3000000 /dev/zero; until [ -e go ]; do sleep 0.01; done; false
    """
    job = sandbox.submit(script, retries=1)
    until(lambda: sandbox.client.show(job).stdout_bytes == 3_000_000)
    steps = calls.reading(job, "stdout")
    result = sandbox.client.call(next(steps))
    (sandbox.work / "go").touch()
    assert sandbox.wait(job).attempt == 2
    with pytest.raises(StopIteration) as end:
        while True:
            step = steps.send(result)
            result = step() if callable(step) else sandbox.client.call(step)
            if callable(step) and seen_instead is not None:
                result = seen_instead
    assert end.value.value == bytes(3_000_000)


async def test_both_clients_read_large_streams_exactly(shared):
    argv = ["sh", "-c", "seq 400000; seq 2 500000 >&2"]
    direct = subprocess.run(argv, capture_output=True)
    async with AsyncClient(shared.socket) as client:
        for done in (await client.run(argv), shared.client.run(argv)):
            assert (done.stdout, done.stderr) == (direct.stdout, direct.stderr)


def test_an_event_name_that_is_not_utf8_is_refused(shared):
    with pytest.raises(WavedError, match=r"UTF-8|Unicode"):
        shared.client.publish("\udcff", {"n": 1})


def test_output_whose_file_is_gone_is_an_error(shared):
    job = shared.client.run(["echo", "answer"]).job.id
    [file] = shared.state.glob(f"jobs/*/{job}.1.stdout")
    file.unlink()
    with pytest.raises(WavedError, match="output is gone"):
        shared.client.output(job)
    assert shared.client.output(job, "stderr") == b""

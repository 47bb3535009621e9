"""`wavectl wait` with no selection. Each script runs in a process session of its own."""

import argparse
import json
import os
import subprocess

import pytest

from tests.support.waiting import PATIENCE, until
from waved.cli.commands import wait as wait_command
from waved.jobs.caller import get_session_mark, get_session_range

PRELUDE = """
submit() { wavectl submit "$@" >/dev/null; }
wait_for_file() { until [ -e "$1" ]; do sleep 0.02; done; }
wait_until_idle() { while [ -n "$(wavectl list --state queued --state running)" ]; do :; done; }
"""
WAIT_FOR_GO = "until [ -e go ]; do sleep 0.02; done"


def start_script(sandbox, script):
    return sandbox.spawn(["sh", "-c", PRELUDE + script], stdout=subprocess.PIPE, text=True)


def finish_script(process):
    """The exit code, and the title of each job that a `wait --json` printed."""
    output, _ = process.communicate(timeout=PATIENCE)
    return process.returncode, [json.loads(line)["title"] for line in output.splitlines()]


def run_script(sandbox, script):
    return finish_script(start_script(sandbox, script))


def test_wait_covers_sessions_finished_job_once(shared):
    script = """
        submit false; submit true; wait_until_idle
        wavectl wait --json; [ $? = 1 ] && wavectl wait --json
    """
    assert run_script(shared, script) == (0, ["false", "true"])


@pytest.mark.parametrize(
    "report",
    ["wavectl run false", "wavectl wait $(wavectl submit false)", "wavectl submit --label a false"],
    ids=["run", "by-id", "by-label"],
)
@pytest.mark.slow
def test_wait_skips_job_that_run_or_wait_has_reported(shared, report):
    script = f"({report}; wavectl wait --label a) >/dev/null 2>&1; wavectl wait --json"
    assert run_script(shared, script) == (0, [])


def test_wait_skips_finished_job_of_another_session(shared):
    run_script(shared, "submit false; wait_until_idle")
    assert run_script(shared, "submit true; wavectl wait --json") == (0, ["true"])


@pytest.mark.slow
def test_logs_show_and_timed_out_wait_do_not_count_as_reports(shared):
    script = """
        failed=$(wavectl submit false); delayed=$(wavectl submit --delay 1h true)
        (wavectl logs -f $failed; wavectl show $failed; wavectl wait --timeout 10ms) >/dev/null
        wavectl cancel $delayed >/dev/null; wavectl wait --json
    """
    assert run_script(shared, script) == (1, ["false", "true"])


@pytest.mark.slow
def test_wait_in_another_session_does_not_consume_result(waved):
    owner = start_script(
        waved, f"submit -c '{WAIT_FOR_GO}; false'; wait_for_file other; wavectl wait --json"
    )
    until(lambda: waved.client.status().jobs["running"])
    with waved.connect() as raw:
        assert raw.ask(op="wait_scope")["result"]["jobs"] == [1]
        (waved.work / "go").touch()
        assert raw.ask(op="wait", job=1, report=False)["result"]["state"] == "failed"
        raw.ask(op="mark_reported", jobs=[1], own_session=True)
    (waved.work / "other").touch()
    assert finish_script(owner)[0] == 1


@pytest.mark.slow
def test_scope_grows_by_jobs_of_session_and_of_covered_jobs_only(waved):
    parent = waved.json("submit", "-c", f"{WAIT_FOR_GO}; wavectl submit -- wavectl submit false")
    with waved.connect() as raw:
        scope = raw.ask(op="wait_scope")["result"]
        assert scope["jobs"] == [parent]
        foreign = waved.json("submit", "true")
        own = waved.client.run(["false"]).job.id
        (waved.work / "go").touch()
        until(lambda: waved.client.status().jobs["failed"] == 2)
        assert (foreign, own) == (2, 3)
        assert raw.ask(op="wait_scope", **scope)["result"] == {"jobs": [3, 4, 5], "last_id": 5}


def test_wait_covers_descendant_whenever_it_was_queued(shared):
    assert run_script(shared, "submit -- wavectl submit false; wavectl wait --json")[0] == 1
    script = "submit -- wavectl submit false; wait_until_idle; wavectl wait --json"
    assert run_script(shared, script) == (1, ["wavectl submit false", "false"])


def test_wait_inside_nested_job_excludes_itself_and_its_ancestors(shared):
    inner = "wavectl submit false >/dev/null; wavectl wait --json"
    result = shared.wavectl("run", "--", "wavectl", "run", "-c", inner, check=1)
    assert [json.loads(line)["title"] for line in result.stdout.splitlines()] == ["false"]


@pytest.mark.slow
def test_reported_state_survives_restart(waved):
    script = """
        wavectl run false; submit -c 'exit 3'; wait_until_idle; touch idle
        wait_for_file restarted; wavectl wait --json
    """
    process = start_script(waved, script)
    until((waved.work / "idle").exists)
    waved.restart()
    (waved.work / "restarted").touch()
    assert finish_script(process) == (1, ["exit 3"])


def test_python_client_wait_reports_its_job(shared):
    job = shared.submit("false")
    with shared.connect() as raw:
        raw.ask(op="wait", job=job, report=False)
        assert job in raw.ask(op="wait_scope")["result"]["jobs"]
        shared.wait(job)
        assert job not in raw.ask(op="wait_scope")["result"]["jobs"]


def test_session_range_excludes_earlier_session_with_same_id(sandbox):
    leader = sandbox.spawn(["sleep", "99"])
    lowest, highest = get_session_range(leader.pid)
    boot_id, session_id, _ = get_session_mark(leader.pid).split(":")
    assert lowest <= get_session_mark(leader.pid) <= highest
    assert f"{boot_id}:{session_id}:{1:013d}" < lowest
    assert not lowest <= get_session_mark(os.getpid()) <= highest


def test_wait_continues_past_removed_job_and_fails(waved, monkeypatch, capsys):
    removed, kept = (waved.wait(waved.submit("true")).id for _ in range(2))
    waved.wavectl("clean", removed, check=0)
    # As if `clean` had run after the scope was listed.
    monkeypatch.setattr(wait_command, "_iter_scope", lambda daemon: iter([removed, kept]))
    monkeypatch.setenv("WAVED_SOCKET", waved.socket)
    parser = argparse.ArgumentParser()
    wait_command.configure(parser)
    assert wait_command.run(parser.parse_args(["--json"])) == 1
    output, errors = capsys.readouterr()
    assert json.loads(output)["id"] == kept
    assert f"no job {removed}" in errors

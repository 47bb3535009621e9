import itertools
import json
import resource
import signal
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import pytest

from tests.store.test_full_disk import limit_files
from tests.support.waiting import PATIENCE, until
from tests.waves.simulation import PROMISE, plan
from tests.waves.stage import CONFIG, HOLD, Stage, states, task

START = ("wave", "start", "goal", "--planner", "planner", "--json")


def counted(name, script="true", **fields):
    return task(name, f'echo {name} >> "$STAGE/runs"; {script}; echo {name} did it', **fields)


def test_a_wave_and_its_client_outlive_the_daemon(sandbox):
    stage = Stage(sandbox.start(CONFIG))
    stage.answers(plan(counted("a"), counted("b", HOLD), counted("c")), PROMISE)
    client = sandbox.start_wavectl(*START, cwd=stage.work, env=stage.env)
    stage.held()
    sandbox.kill()
    stage.release()
    sandbox.start()
    assert json.loads(client.communicate(timeout=PATIENCE)[0])["state"] == "completed"
    assert (stage.home / "runs").read_text().split() == ["a", "b", "c"]
    until(lambda: not any((sandbox.state / "environments").iterdir()), "its environment to go")


@pytest.mark.slow
def test_a_wave_that_cannot_be_stored_is_refused_and_never_runs(sandbox):
    stage = Stage(sandbox.start(CONFIG))
    stage.answers(PROMISE)
    with closing(sqlite3.connect(sandbox.state / "waved.db", timeout=PATIENCE)) as db:
        db.execute("BEGIN IMMEDIATE")
        assert "cannot write" in stage.start("--detach", check=1).stderr
    until(lambda: not sandbox.client.status().notices, "storage to recover")
    assert (sandbox.events("wave_*"), stage.prompts()) == ([], [])
    assert stage.run()["state"] == "completed"


def test_a_resume_whose_commit_fails_is_withdrawn_and_leaves_the_wave_as_it_was(sandbox):
    stage = Stage(sandbox.start(CONFIG))
    stage.answers(PROMISE)
    wave, shown, story = stage.run(), stage.state_file.read_text(), sandbox.events("wave_*")
    limit_files(sandbox, 16 * 1024)
    assert "cannot write" in stage.wave("resume", "--detach", check=1).stderr
    limit_files(sandbox, resource.RLIM_INFINITY)
    until(lambda: not sandbox.client.status().notices, "storage to recover")
    assert (stage.status(), sandbox.events("wave_*"), len(stage.prompts())) == (wave, story, 1)
    until(lambda: stage.state_file.read_text() == shown, "the state file to be put back")
    until(lambda: not any((sandbox.state / "environments").iterdir()), "its environment to go")
    stage.wave("resume", check=0)


@pytest.mark.slow
def test_kill_9_before_and_after_every_step_repeats_and_loses_nothing(sandbox):
    stage = Stage(sandbox.start(CONFIG))
    sandbox.stop()
    stage.files({"tests/a": "", "log": ""}, commit=True)
    stage.answers(
        "no plan",
        plan(
            counted("a", "echo a >> log"), counted("b", "test -s log", after=["a"], access="read")
        ),
        PROMISE,
        plan(counted("a", "touch fixed")),
        PROMISE,
    )
    verify = ("--verify", 'echo verify >> "$STAGE/runs"; test -e fixed', "--protect", "tests")
    crashing = [sys.executable, Path(__file__).with_name("crashing_daemon.py")]
    client = None
    for crashes, moment in enumerate(itertools.cycle(["before", "after"])):
        with sandbox.log_file.open("ab") as log:
            daemon = sandbox.spawn([*crashing, moment], stderr=log)
        if not client:
            until(Path(sandbox.socket).exists, "the daemon")
            client = sandbox.start_wavectl(
                *START, *verify, "--worktrees", cwd=stage.work, env=stage.env
            )
        until(lambda d=daemon, c=client: d.poll() or c.poll() is not None, f"step {crashes // 2}")
        if not daemon.poll():
            break
        assert daemon.returncode == -signal.SIGKILL
    wave = json.loads(client.stdout.read())
    assert crashes > 20
    assert (wave["state"], wave["iteration"], len(stage.prompts())) == ("completed", 4, 5)
    assert states(wave) == [("a", "succeeded"), ("b", "succeeded"), ("a", "succeeded")]
    assert (stage.home / "runs").read_text().split() == ["a", "b", "verify", "a", "verify"]
    assert (stage.work / "log").read_text() == "a\n"
    assert sorted(path.name for path in stage.outputs.iterdir()) == ["a.2.md", "a.md", "b.md"]
    story = [event["type"] for event in stage.events(wave)]
    assert [story.count(f"wave_{kind}") for kind in ("started", "task_finished", "finished")] == [
        1,
        3,
        1,
    ]

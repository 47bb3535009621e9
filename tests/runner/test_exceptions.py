import os

import pytest

from tests.support.python_patch import install_python_patch
from tests.support.waiting import alive, pid_in
from tests.worktrees.scripted import CONFIG, delegate

IN_RUNNER = """
import sys

def raise_error(*args, **kwargs):
    raise RuntimeError("injected fault")

if "waved.runner" in sys.orig_argv:
    {statement}
"""


def start_with_fault(sandbox, statement, config=None):
    install_python_patch(sandbox, IN_RUNNER.format(statement=statement))
    sandbox.start(config)


@pytest.fixture(autouse=True)
def expect_traceback_in_runner_log(sandbox):
    yield
    (sandbox.state / "runners.log").unlink(missing_ok=True)


@pytest.mark.parametrize(
    "statement",
    [
        "import waved.runner.runner as module; module.Attempt = raise_error",
        "import subprocess; subprocess.Popen = raise_error",
        "import waved.runner.attempt as module; module.judge = raise_error",
        "import waved.runner.runner as module; module.Runner._ended = raise_error",
    ],
    ids=["claiming", "spawning", "finishing", "reporting"],
)
def test_exception_in_runner_fails_job_with_cause(sandbox, statement):
    start_with_fault(sandbox, statement)
    result = sandbox.wavectl("run", "--", "true", check=125)
    assert "job 1 failed: its runner raised RuntimeError: injected fault" in result.stderr
    assert "Traceback" in (sandbox.state / "runners.log").read_text()


def test_exception_in_runner_kills_job_and_keeps_its_output(sandbox):
    statement = "import waved.runner.attempt as module; module.Attempt.progress = raise_error"
    start_with_fault(sandbox, statement)
    job = sandbox.wait(sandbox.submit("setsid sleep 99 & echo $! > pid; echo partial; wait"))
    assert (job.state, job.attempt) == ("failed", 1)
    assert sandbox.client.output(job.id) == b"partial\n"
    assert not alive(pid_in(sandbox.work / "pid"))


def test_exception_while_setting_limits_fails_job_with_cause(sandbox):
    start_with_fault(sandbox, "import waved.runner.spawn as m; m.apply_limits = raise_error")
    result = sandbox.wavectl("run", "--", "true", preexec_fn=lambda: os.nice(1), check=126)
    assert "RuntimeError: injected fault" in result.stderr


def test_exception_in_driver_fails_job_with_cause(sandbox):
    statement = "import waved.agents.driver as module; module.workspace = raise_error"
    start_with_fault(sandbox, statement, CONFIG)
    job = sandbox.wait(delegate(sandbox, sandbox.work, "true"))
    assert job.state == "failed"
    assert job.reason == "the job's driver raised RuntimeError: injected fault"


@pytest.mark.slow
def test_runner_that_cannot_start_fails_job_with_cause_before_start_timeout(sandbox):
    start_with_fault(sandbox, "sys.modules['psutil'] = None", '[jobs]\nstart_timeout = "1h"')
    job = sandbox.wait(sandbox.submit("true"))
    assert job.state == "failed"
    assert "ModuleNotFoundError" in job.reason


@pytest.mark.slow
def test_exception_before_claim_fails_job_with_cause(sandbox):
    statement = "import waved.runner.runner as module; module.Marker = raise_error"
    start_with_fault(sandbox, statement)
    job = sandbox.wait(sandbox.submit("touch ran"))
    assert job.state == "failed"
    assert "RuntimeError: injected fault" in job.reason
    assert not (sandbox.work / "ran").exists()

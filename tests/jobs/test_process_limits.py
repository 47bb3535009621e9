import os
import resource
import shutil

import psutil
import pytest

from tests.support.programs import needs
from tests.support.sandbox import Sandbox
from tests.support.waiting import pid_in
from tests.waves.simulation import PROMISE, plan
from tests.waves.stage import CONFIG, Stage, task
from waved.core.process_limits import UNLIMITED, ProcessLimits

AUTOSTART = {"WAVED_AUTOSTART": "1"}
REPORT = "nice; cat /proc/self/limits"
MAX_FILE_BYTES = 64 * 1024 * 1024


def restrict_process():
    os.nice(7)
    resource.setrlimit(resource.RLIMIT_FSIZE, (MAX_FILE_BYTES, MAX_FILE_BYTES))
    resource.setrlimit(resource.RLIMIT_NOFILE, (200, 300))
    resource.setrlimit(resource.RLIMIT_CPU, (1000, resource.RLIM_INFINITY))


def restrict_soft_limits():
    resource.setrlimit(resource.RLIMIT_FSIZE, (1024, resource.RLIM_INFINITY))
    resource.setrlimit(resource.RLIMIT_CPU, (1000, resource.RLIM_INFINITY))


def run_directly(sandbox, preexec_fn=None):
    process = sandbox.spawn(["sh", "-c", REPORT], stdout=-1, preexec_fn=preexec_fn)
    return process.stdout.read().decode()


@pytest.fixture(scope="module")
def daemon():
    with Sandbox() as sandbox:
        yield sandbox.start(CONFIG)


@pytest.mark.parametrize(
    "arguments", [("run", "-c", REPORT), ("delegate", "--prompt", REPORT)], ids=["run", "delegate"]
)
def test_each_job_has_its_own_callers_limits(daemon, arguments):
    restricted = daemon.wavectl(*arguments, preexec_fn=restrict_process, check=0).stdout
    assert restricted == run_directly(daemon, restrict_process)
    assert daemon.wavectl(*arguments, check=0).stdout == run_directly(daemon)


@pytest.mark.slow
def test_queued_job_and_its_retry_keep_limits_through_restart(sandbox):
    sandbox.start().wavectl("pause", check=0)
    job = sandbox.json("submit", "-c", REPORT, preexec_fn=restrict_process)
    sandbox.restart()
    sandbox.wavectl("resume", check=0)
    sandbox.wait(job)
    retried = sandbox.wait(sandbox.json("retry", job))
    expected = run_directly(sandbox, restrict_process).encode()
    assert sandbox.client.output(job) == sandbox.client.output(retried.id) == expected


@pytest.mark.slow
def test_wave_tasks_have_limits_of_waves_caller(daemon):
    stage = Stage(daemon)
    stage.answers(plan(task("a", REPORT)), PROMISE)
    wave = stage.run(preexec_fn=restrict_process)
    output = daemon.client.output(wave["tasks"][0]["job"]).decode()
    assert output == run_directly(daemon, restrict_process)


def test_autostarted_daemon_resets_first_callers_soft_limits(sandbox):
    first = sandbox.wavectl("run", "-c", REPORT, env=AUTOSTART, preexec_fn=restrict_soft_limits)
    assert first.stdout == run_directly(sandbox, restrict_soft_limits)
    process = psutil.Process(sandbox.client.status().pid)
    for number in (resource.RLIMIT_FSIZE, resource.RLIMIT_CPU):
        assert process.rlimit(number) == resource.getrlimit(number)


def get_unprivileged_prefix():
    return [] if os.geteuid() else [needs("setpriv"), "--bounding-set=-sys_nice,-sys_resource"]


def autostart_restricted_daemon(sandbox):
    """Leaves job 1 running, and returns the daemon's pid."""
    command = [*get_unprivileged_prefix(), sandbox.bin / "wavectl", "submit", "-c"]
    command.append("echo $$ > pid; exec sleep 99")
    assert sandbox.spawn(command, AUTOSTART, stdout=-1, preexec_fn=restrict_process).wait() == 0
    pid_in(sandbox.work / "pid")
    return sandbox.client.status().pid


@pytest.mark.slow
def test_daemon_does_not_hand_over_to_caller_whose_daemon_could_not_continue_its_work(sandbox):
    pid = autostart_restricted_daemon(sandbox)
    other_state = {"XDG_STATE_HOME": str(sandbox.root / "other")}
    sandbox.wavectl("run", "true", env=AUTOSTART | other_state, check=0)
    sandbox.configure("not = = toml")
    sandbox.wavectl("run", "true", env=AUTOSTART, check=0)
    assert sandbox.client.status().pid == pid


def test_daemon_that_cannot_raise_its_limits_hands_over_to_less_restricted_caller(sandbox):
    first_pid = autostart_restricted_daemon(sandbox)

    assert sandbox.wavectl("run", "-c", REPORT, env=AUTOSTART).stdout == run_directly(sandbox)
    second_pid = sandbox.json("status", "--json")["pid"]
    assert second_pid != first_pid
    assert sandbox.client.show(1).state == "running"

    # The first daemon's runner is now idle, and must take no further job.
    sandbox.client.cancel(1)
    assert sandbox.wavectl("run", "-c", REPORT, env=AUTOSTART).stdout == run_directly(sandbox)
    sandbox.wavectl("run", "--", "true", env=AUTOSTART, preexec_fn=restrict_process, check=0)
    assert sandbox.client.status().pid == second_pid


def test_daemon_started_by_user_is_never_replaced_and_clamps_limits(sandbox):
    sandbox.prefix = get_unprivileged_prefix()
    sandbox.start(preexec_fn=restrict_process)
    script = f"{shutil.which('nice')}; ulimit -Sn; ulimit -St"
    output = sandbox.wavectl("run", "-c", script, env=AUTOSTART, check=0).stdout
    assert output.split() == [str(min(os.nice(0) + 7, 19)), "300", "unlimited"]
    assert sandbox.client.status().pid == sandbox.daemon.pid


def test_limits_that_differ_in_opposite_directions_are_ordered():
    unrestricted = ((UNLIMITED, UNLIMITED),) * 16
    low_priority = ProcessLimits(19, unrestricted)
    small_files = ProcessLimits(0, (unrestricted[0], (4096, 4096), *unrestricted[2:]))
    assert small_files.is_stricter_than(low_priority)
    assert not low_priority.is_stricter_than(small_files)
    assert not ProcessLimits(0, unrestricted).is_stricter_than(ProcessLimits(-5, unrestricted))

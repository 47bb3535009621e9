"""The short forms of `python -m tests.faults`. Each runs apart, as it adopts every orphan."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.faults.disk import can_mount
from tests.faults.storm import FAULTS
from tests.support.programs import needs


def trial(arguments):
    command = [sys.executable, "-m", "tests.faults", *arguments.split()]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, cwd=Path(__file__).parents[2], text=True, **pipes) as process:
        try:
            printed, errors = process.communicate()
        finally:
            process.terminate()
    assert printed, errors
    report = json.loads(printed)
    assert report["violations"] == [], printed
    return report


def test_nothing_is_lost_or_repeated_when_the_daemon_is_killed():
    report = trial(f"storm --kills 3 --without {' '.join(FAULTS)}")
    assert report["faults"]["kill_daemon"] == 3
    assert report["jobs"]["succeeded"] and "lost" not in report["jobs"]


@pytest.mark.slow
@pytest.mark.timeout(600)
@pytest.mark.parametrize("terminal", ["local", "tmux", "traash"])
def test_the_guarantees_hold_under_every_fault(terminal):
    if terminal == "tmux":
        needs("tmux")
    report = trial(f"storm --on {terminal} --kills 10 --rounds 3")
    assert report["faults"]["kill_daemon"] == 10
    assert ("fill_disk" in report["faults"]) == bool(can_mount())
    assert report["jobs"]["succeeded"]
    assert bool(report["jobs_in_panes"]) == bool(report["titles"]) == (terminal != "local")


@pytest.mark.slow
def test_a_thousand_subscribers_get_everything_in_bounded_memory():
    assert trial("crowd")["events"] >= 4000


@pytest.mark.slow
def test_steady_traffic_gives_exact_answers_and_leaks_no_descriptor():
    report = trial("soak --minutes 0.25")
    assert report["jobs"]["succeeded"] and report["medians_by_third"]["daemon descriptors"]

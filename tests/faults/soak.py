"""Steady traffic for a long time: nothing may grow once retention has set in."""

import time
from contextlib import closing, suppress
from statistics import median

import psutil

from tests.faults import family
from tests.faults.trial import Trial

SAMPLES = 90
KEEP_COUNT = 200
WARM_AFTER_JOBS = 2 * KEEP_COUNT
# By how much the last third of the run may exceed the middle one. The first is for warming up.
TOLERANCE = {"memory_mb": 1.5, "descriptors": 5, "disk_mb": 3.0}


def _sample(trial):
    """Of several runners, the largest."""
    parts = {
        "daemon": [psutil.Process(trial.sandbox.daemon.pid)],
        "runner": family.runners().values(),
        "keeper": family.running_module("waved.keeper"),
    }
    sample = {("state", "disk_mb"): _disk_usage(trial.sandbox.state) / 1e6}
    for part, processes in parts.items():
        with suppress(psutil.Error, ValueError):
            sample[part, "memory_mb"] = max(each.memory_info().rss for each in processes) / 1e6
            sample[part, "descriptors"] = max(each.num_fds() for each in processes)
    return sample


def _disk_usage(folder):
    total = 0
    for path in folder.rglob("*"):
        with suppress(FileNotFoundError):
            total += path.lstat().st_blocks * 512
    return total


def soak(terminal, seed, minutes):
    with closing(
        Trial(terminal, seed, rest=0.3, keep_count=KEEP_COUNT, events_size="2MB")
    ) as trial:
        samples = []
        for _ in range(SAMPLES):
            time.sleep(60 * minutes / SAMPLES)
            trial.check_pulse()
            samples.append(_sample(trial))
        report = {"seed": seed, "medians_by_third": {}, **trial.conclude()}
    thirds = [samples[start : start + SAMPLES // 3] for start in range(0, SAMPLES, SAMPLES // 3)]
    # Until retention has set in, memory and disk are meant to grow.
    warm = report["judged_memory_and_disk"] = len(trial.traffic.orders) > WARM_AFTER_JOBS * 3
    for key in sorted(set().union(*samples)):
        name = " ".join(key)
        medians = [round(median(each.get(key, 0) for each in third), 1) for third in thirds]
        report["medians_by_third"][name] = medians
        judged = warm or key == ("daemon", "descriptors")
        if judged and medians[2] - medians[1] > TOLERANCE[key[1]]:
            report["violations"].append(f"{name} grows: {medians}")
    return report

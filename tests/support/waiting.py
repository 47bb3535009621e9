"""Tests wait for conditions, never for time. Limits only decide when to give up."""

import os
import time

import psutil

PATIENCE = 30 * float(os.environ.get("WAVED_TEST_SLOWNESS", "1"))


def until(condition, what="the condition", patience=PATIENCE):
    """Return the first true value of `condition()`."""
    deadline = time.monotonic() + patience
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.01)
    return value


def alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def pid_in(path):
    """The number that a job writes to `path`, once it has."""
    return int(until(lambda: path.exists() and path.read_text().strip(), f"a pid in {path.name}"))

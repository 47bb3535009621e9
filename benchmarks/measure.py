"""Timing, and the rows of the report."""

import os
import shutil
import statistics
import time
from contextlib import contextmanager
from typing import NamedTuple

from tests.support.sandbox import Sandbox


class Row(NamedTuple):
    work: str
    ours: str
    beside: str = ""
    theirs: str = ""
    ratio: str = ""


def ms(seconds):
    value = seconds * 1000
    return f"{value:.0f} ms" if value >= 100 else f"{value:.3g} ms"


def _lead(ours, theirs):
    return f"{theirs / ours:.3g}× faster" if ours <= theirs else f"{ours / theirs:.3g}× slower"


def against(work, ours, peer, theirs):
    """Two durations, where the other is a peer's."""
    return Row(work, ms(ours), peer, ms(theirs), _lead(ours, theirs))


def over(work, ours, floor, theirs):
    """Two durations, where the other is a floor that cannot be beaten."""
    return Row(work, ms(ours), floor, ms(theirs), f"{ours / theirs:.3g}× its time")


def rates(work, count, ours, peer, theirs, their_count=None):
    their_rate = (their_count or count) / theirs
    ratio = _lead(ours / count, 1 / their_rate)
    return Row(work, f"{count / ours:,.0f}/s", peer, f"{their_rate:,.0f}/s", ratio)


def missing(work, peer):
    return Row(work, "", peer, "not installed")


def timed(action):
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def medians(actions, rounds, warm_up=2):
    """Each round runs all of them once, so that a change in the machine's load hits all alike."""
    samples = {name: [] for name in actions}
    for _ in range(warm_up + rounds):
        for name, action in actions.items():
            samples[name].append(timed(action))
    return {name: statistics.median(times[warm_up:]) for name, times in samples.items()}


def command(env, *argv, stdout=os.devnull):
    """An action that runs a program, with as little overhead of its own as can be had."""
    argv = [str(part) for part in argv]
    program = shutil.which(argv[0], path=env["PATH"])
    streams = [
        (os.POSIX_SPAWN_OPEN, 0, os.devnull, os.O_RDONLY, 0),
        (os.POSIX_SPAWN_OPEN, 1, str(stdout), os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600),
        (os.POSIX_SPAWN_OPEN, 2, os.devnull, os.O_WRONLY, 0),
    ]

    def run():
        _, status = os.waitpid(os.posix_spawn(program, argv, env, file_actions=streams), 0)
        assert status == 0, f"{argv} ended with status {status}"

    return run


@contextmanager
def daemon(config=""):
    """A private daemon. Commands run in its work folder."""
    before = os.getcwd()
    with Sandbox() as box:
        os.chdir(box.work)
        try:
            yield box.start(config)
        finally:
            os.chdir(before)

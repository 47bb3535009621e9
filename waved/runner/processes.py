"""Finds and ends a job's processes, and no others."""

import ctypes
import os
import signal
import sys
import time
from collections.abc import Container, Iterable
from contextlib import suppress

import psutil

ATTEMPT_VARIABLE = "WAVED_ATTEMPT"
PR_SET_CHILD_SUBREAPER = 36
# The kernel gives the time of boot in whole seconds, and start times count from it.
START_TIME_TOLERANCE = 2.0
KILL_ROUNDS = 20


def adopt_orphans() -> None:
    """Keep every descendant below this process, through `setsid` and double forks alike."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def descendants() -> list[psutil.Process]:
    return psutil.Process().children(recursive=True)


def get_descriptor_target(descriptor: int) -> str:
    """What a descriptor refers to, as /proc names it: a path, or `pipe:[INODE]`."""
    return os.readlink(f"/proc/self/fd/{descriptor}")


def list_descendants_holding(targets: Container[str]) -> list[psutil.Process]:
    """The descendants that have one of `targets` open, as far as this user may inspect them."""
    return [process for process in descendants() if _has_open(process.pid, targets)]


def _has_open(pid: int, targets: Container[str]) -> bool:
    with suppress(OSError):
        for name in os.listdir(f"/proc/{pid}/fd"):
            with suppress(FileNotFoundError):
                if os.readlink(f"/proc/{pid}/fd/{name}") in targets:
                    return True
    return False


def kill_descendants() -> None:
    """Send SIGKILL until no descendant is left. Blocks for under a second."""
    for _ in range(KILL_ROUNDS):
        if not (remaining := _alive(descendants())):
            return
        send(remaining, signal.SIGKILL)
        time.sleep(0.02)


def ask_to_end(processes: list[psutil.Process]) -> None:
    send(processes, signal.SIGTERM)
    send(processes, signal.SIGCONT)


def send(processes: Iterable[psutil.Process], number: int) -> None:
    for process in processes:
        with suppress(psutil.Error):
            process.send_signal(number)


def is_runner(pid: int, runner: str) -> bool:
    """Whether `pid` is still that runner, and not a later process with its number."""
    try:
        return runner in psutil.Process(pid).cmdline()
    except psutil.Error:
        return False
    except OSError:
        # Out of descriptors: not knowing must not count as its death.
        return True


def runner_exists(runner: str) -> bool:
    return any(is_runner(pid, runner) for pid in psutil.pids())


def end_survivors(attempt: str, pid: int | None, spawned_at: float | None, grace: float) -> None:
    """End what a vanished runner left of an attempt. Blocks for up to `grace` and a little."""
    found = _survivors(attempt, _leader(pid, spawned_at))
    ask_to_end(found)
    deadline = time.monotonic() + grace
    while _alive(found) and time.monotonic() < deadline:
        time.sleep(0.02)
    for _ in range(KILL_ROUNDS):
        if not (found := _survivors(attempt, found)):
            break
        send(found, signal.SIGKILL)
        time.sleep(0.02)


def _leader(pid: int | None, spawned_at: float | None) -> list[psutil.Process]:
    with suppress(psutil.Error):
        if pid and spawned_at:
            process = psutil.Process(pid)
            if abs(process.create_time() - spawned_at) < START_TIME_TOLERANCE:
                return [process]
    return []


def _alive(processes: Iterable[psutil.Process]) -> list[psutil.Process]:
    alive = []
    for process in processes:
        with suppress(psutil.Error):
            if process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                alive.append(process)
    return alive


def _survivors(attempt: str, known: list[psutil.Process]) -> list[psutil.Process]:
    """Those known or marked in their environment, with their sessions and descendants."""
    members = {process.pid for process in _alive(known)}
    family: dict[psutil.Process, tuple[int, int]] = {}
    for pid in psutil.pids():
        with suppress(psutil.Error, ProcessLookupError, PermissionError):
            process = psutil.Process(pid)
            family[process] = (process.ppid(), os.getsid(pid))
            if process.environ().get(ATTEMPT_VARIABLE) == attempt:
                members.add(pid)
    sessions: set[int] = set()
    while True:
        found = [
            process
            for process, (parent, session) in family.items()
            if process.pid in members or parent in members or session in sessions
        ]
        wider = {family[process][1] for process in found}
        if len(found) <= len(members) and wider <= sessions:
            return _alive(process for process in found if process.pid != os.getpid())
        members |= {process.pid for process in found}
        sessions |= wider

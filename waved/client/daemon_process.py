"""Finds the daemon's process through its lock file, for when its socket does not answer."""

import fcntl
import os
import signal
import time
from contextlib import suppress

from waved_protocol import places
from waved_protocol.errors import WavedError

EXIT_TIMEOUT_SECONDS = 30
POLL_SECONDS = 0.005


def find_daemon_pid() -> int | None:
    """The pid in the state directory's lock while that is held; 0 if none is written yet."""
    try:
        with open(os.path.join(places.state_dir(), places.LOCK), "rb") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                return int(lock.read().strip() or 0)
    except OSError, ValueError:
        pass
    return None


def terminate_daemon(pid: int) -> None:
    """Send SIGTERM. Raises `WavedError` unless `pid` is the process that has the lock open."""
    lock_path = os.path.join(places.state_dir(), places.LOCK)
    # The number may be from an earlier daemon, or from another PID namespace.
    with suppress(OSError):
        for name in os.listdir(f"/proc/{pid}/fd"):
            with suppress(FileNotFoundError):
                if os.path.samefile(f"/proc/{pid}/fd/{name}", lock_path):
                    os.kill(pid, signal.SIGTERM)
                    os.kill(pid, signal.SIGCONT)
                    return
    if find_daemon_pid() is not None:
        message = f"{lock_path} is locked, but not by process {pid}"
        raise WavedError("unavailable", f"{message}; stop the daemon where it was started")


def wait_for_daemon_exit(pid: int) -> None:
    """Raises `WavedError` if the daemon still holds the lock after `EXIT_TIMEOUT_SECONDS`."""
    deadline = time.monotonic() + EXIT_TIMEOUT_SECONDS
    while find_daemon_pid() == pid:
        if time.monotonic() > deadline:
            message = f"waved (pid {pid}) has not exited within {EXIT_TIMEOUT_SECONDS} seconds"
            raise WavedError("timeout", f"{message}; `kill -9 {pid}` is safe for its jobs")
        time.sleep(POLL_SECONDS)

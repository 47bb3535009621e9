"""Starts the daemon: through its unit if that is installed, or else detached."""

import os
import socket
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress

from waved.client.dial import START_SECONDS
from waved.core.files import read_last_line
from waved_protocol import places
from waved_protocol.errors import WavedError

MAX_LOG_BYTES = 10 * 1024 * 1024

# The daemon outlives its first caller and serves others, so it gets none of that caller's secrets.
_PASSED_ON = (
    *("HOME", "USER", "LOGNAME", "SHELL", "PATH", "LANG", "LC_ALL", "LC_CTYPE", "TZ", "TMPDIR"),
    *("XDG_STATE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_RUNTIME_DIR", "WAVED_SOCKET"),
    *("TMUX_TMPDIR", "DBUS_SESSION_BUS_ADDRESS", "PYTHONPATH"),
)


def unit_folder() -> str:
    return os.path.join(places.config_home(), "systemd", "user")


def start_daemon(connect: Callable[[], socket.socket | None]) -> socket.socket:
    if _start_unit() and (found := connect()):
        return found
    log_path = os.path.join(places.state_dir(), "waved.log")
    deadline = time.monotonic() + START_SECONDS
    log_offset = _rotate_log(log_path)
    daemon = _detach(log_path)
    while not (found := connect()):
        status, late = daemon.poll(), time.monotonic() > deadline
        # Another daemon holds the state folder: it is either about to listen or about to exit.
        if status == os.EX_TEMPFAIL and not late:
            daemon = _detach(log_path)
        elif status is not None or late:
            cause = read_last_line(log_path, log_offset).removeprefix("waved: ")
            if status is None:
                cause = f"it is not ready after {START_SECONDS:g} seconds; see {log_path}"
            elif status <= 0 or not cause:
                cause = f"it exited with status {status}; see {log_path}"
            raise WavedError("unavailable", f"cannot start the daemon: {cause}")
        time.sleep(0.005)
    # One that lost the race would otherwise take over if the winner were stopped right now.
    with suppress(OSError, ValueError), open(os.path.join(places.state_dir(), places.LOCK)) as lock:
        if int(lock.read()) != daemon.pid:
            daemon.kill()
    return found


def _start_unit() -> bool:
    if not os.path.exists(os.path.join(unit_folder(), "waved.socket")):
        return False
    try:
        command = ["systemctl", "--user", "start", "waved.socket", "waved.service"]
        return subprocess.run(command, capture_output=True, timeout=START_SECONDS).returncode == 0
    except OSError, subprocess.TimeoutExpired:
        return False


def _rotate_log(log_path: str) -> int:
    """Returns the offset at which the next daemon's lines begin."""
    with suppress(FileNotFoundError):
        if (size := os.path.getsize(log_path)) <= MAX_LOG_BYTES:
            return size
        os.replace(log_path, f"{log_path}.1")
    return 0


def _detach(log_path: str) -> subprocess.Popen[bytes]:
    os.makedirs(os.path.dirname(log_path), 0o700, exist_ok=True)
    env = {name: os.environ[name] for name in _PASSED_ON if name in os.environ}
    if "WAVED_SOCKET" in env:
        env["WAVED_SOCKET"] = places.socket_path()
    with open(log_path, "ab", opener=lambda path, flags: os.open(path, flags, 0o600)) as log:
        return subprocess.Popen(
            [sys.executable, "-P", "-X", "utf8", "-m", "waved.daemon", "--autostarted"],
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            cwd="/",
            env=env,
            start_new_session=True,
        )

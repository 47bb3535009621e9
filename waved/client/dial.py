"""Finds the daemon's socket, starts the daemon if asked to, and waits out a restart."""

import json
import os
import socket
import time
from contextlib import suppress

from waved_protocol import places
from waved_protocol.errors import WavedError
from waved_protocol.lines import encode_line

RECONNECT_SECONDS = 60.0
START_SECONDS = 20.0
# The daemon checks its socket once a second.
REBIND_SECONDS = 3.0
MAX_HANDOVERS = 4
# After this, `doctor` and `shutdown` take a daemon for frozen.
RESPONSE_TIMEOUT_SECONDS = 10.0
FOREVER = float("inf")


def dial(path: str | None = None, autostart: bool = False) -> socket.socket:
    """Connect for the first time. Raises `WavedError`."""
    may_start = autostart and path is None and os.environ.get("WAVED_AUTOSTART") != "0"
    # A daemon started from inside a job would be ended with that job.
    is_inside_job = "WAVED_JOB" in os.environ and "WAVED_SOCKET" in os.environ
    found = try_to_connect(path)
    if may_start and is_inside_job:
        return found or redial(path)
    if may_start:
        return _connect_or_start(found)
    if found is None and path is None:
        found = wait_for_socket(REBIND_SECONDS)
    if found:
        return found
    raise WavedError(
        "unavailable",
        f"waved is not running (nothing listens on {path or places.socket_path()}); "
        "start it with `waved`, or `wavectl service install`",
    )


def _connect_or_start(found: socket.socket | None) -> socket.socket:
    """Every daemon is offered a handover, since a concurrent caller may have started it."""
    for _ in range(MAX_HANDOVERS):
        if found and not _request_handover(found):
            return found
        if not (found := wait_for_socket(START_SECONDS)):
            from waved.client.autostart import start_daemon

            found = start_daemon(try_to_connect)
    assert found
    return found


def _request_handover(sock: socket.socket) -> bool:
    """Offer to replace the daemon. If it is stopping, `sock` is closed and the result is true."""
    with suppress(ConnectionError), sock.makefile("rb") as reader:
        paths = {"state_dir": places.state_dir(), "config": places.config_file()}
        sock.sendall(encode_line({"id": 0, "op": "hand_over", **paths}))
        if line := reader.readline():
            reply = json.loads(line)
            if reply["id"] is None:
                sock.close()
                raise WavedError(reply["error"]["code"], reply["error"]["message"])
            if not reply.get("result", {}).get("stopping"):
                return False
            reader.read()
    sock.close()
    return True


def wait_for_socket(timeout: float) -> socket.socket | None:
    """Wait for a daemon that is starting, stopping or binding its socket again.

    Returns `None` once no daemon holds the state directory. Raises `WavedError` after `timeout`.
    """
    from waved.client.daemon_process import POLL_SECONDS, find_daemon_pid

    deadline = time.monotonic() + timeout
    while (pid := find_daemon_pid()) is not None:
        if found := try_to_connect():
            return found
        if other_path := find_other_socket():
            raise WavedError(
                "unavailable",
                f"waved is not running on {places.socket_path()}: the daemon of "
                f"{places.state_dir()} (pid {pid}) listens on {other_path}; "
                "set WAVED_SOCKET to that",
            )
        if time.monotonic() > deadline:
            raise WavedError(
                "unavailable",
                f"waved (pid {pid}) is running, but does not listen on {places.socket_path()}; "
                "unless it is still starting, stop it with `wavectl shutdown`",
            )
        time.sleep(POLL_SECONDS)
    return None


def find_other_socket() -> str | None:
    """The socket of the state directory's daemon, if `WAVED_SOCKET` names a different one."""
    recorded = places.recorded_socket_path(places.state_dir())
    if recorded and not _can_follow_record(recorded) and os.path.exists(recorded):
        return recorded
    return None


def redial(path: str | None, patience: float = RECONNECT_SECONDS) -> socket.socket:
    """Wait for a daemon to come back. This never starts one."""
    deadline, pause = time.monotonic() + patience, 0.01
    while True:
        time.sleep(pause)
        if found := try_to_connect(path):
            return found
        if time.monotonic() > deadline:
            raise gone_for(patience)
        pause = min(pause * 1.5, 0.25)


def gone_for(seconds: float) -> WavedError:
    message = f"waved has been gone for {seconds:g} seconds; running jobs go on without it"
    return WavedError("unavailable", message)


def try_to_connect(path: str | None = None) -> socket.socket | None:
    found = _connect(path or places.socket_path())
    if found or path:
        return found
    recorded = places.recorded_socket_path(places.state_dir())
    return _connect(recorded) if recorded and _can_follow_record(recorded) else None


def _can_follow_record(recorded: str) -> bool:
    """`WAVED_SOCKET` is binding, unless the daemon has moved to or from its fallback socket."""
    own = places.socket_path()
    is_fallback = places.get_fallback_socket_path() in (own, recorded)
    return not os.environ.get("WAVED_SOCKET") or own == recorded or is_fallback


def _connect(path: str) -> socket.socket | None:
    sock = socket.socket(socket.AF_UNIX)
    try:
        sock.connect(path)
        # Requests carry the caller's environment, which another user's socket must not get.
        if os.stat(path).st_uid not in (os.geteuid(), 0):
            raise PermissionError(0, "it belongs to another user")
    except OSError as error:
        sock.close()
        if isinstance(error, FileNotFoundError | NotADirectoryError | ConnectionError):
            return None
        message = f"cannot use the socket {path}: {error.strerror or error}; set WAVED_SOCKET"
        raise WavedError("unavailable", message) from None
    return sock

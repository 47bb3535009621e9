"""Stop the daemon. Running jobs go on, and queued ones wait for the next daemon."""

import argparse
import os
from contextlib import suppress

from waved.cli.output import warn
from waved.client.connection import Connection
from waved.client.daemon_process import find_daemon_pid, terminate_daemon, wait_for_daemon_exit
from waved.client.dial import RESPONSE_TIMEOUT_SECONDS, find_other_socket, try_to_connect
from waved_protocol import places


def configure(parser: argparse.ArgumentParser) -> None:
    pass


def run(args: argparse.Namespace) -> int:
    log_path = os.path.join(places.state_dir(), "waved.db-wal")
    if not stop_daemon():
        warn("waved is not running")
    elif find_daemon_pid() is None and os.path.exists(log_path) and os.path.getsize(log_path):
        cause = "another program is reading the database, or the disk is full"
        warn(f"{log_path} still holds data, because {cause}; copy it together with waved.db")
    return 0


def stop_daemon() -> bool:
    """Returns whether a daemon was running. Raises `WavedError` if it does not exit."""
    if (pid := _request_shutdown()) is None:
        if (pid := find_daemon_pid()) is None or find_other_socket():
            return False
        terminate_daemon(pid)
    wait_for_daemon_exit(pid)
    return True


def _request_shutdown() -> int | None:
    """The pid of the daemon, or `None` if none answers."""
    daemon = Connection()
    sock = daemon.socket = try_to_connect()
    if sock is None:
        return None
    sock.settimeout(RESPONSE_TIMEOUT_SECONDS)
    try:
        pid: int = daemon.request("status")["pid"]
    except TimeoutError:
        return None
    sock.settimeout(None)
    daemon.request("shutdown")
    with suppress(ConnectionError):
        sock.recv(1)
    return pid

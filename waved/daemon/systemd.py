"""Socket activation, readiness and the watchdog, as sd_listen_fds(3) and sd_notify(3) have them."""

import asyncio
import os
import socket
from contextlib import suppress

FIRST_PASSED_FD = 3


class ServiceManager:
    """Takes the manager's variables out of the environment, so that no child acts on them."""

    def __init__(self) -> None:
        take, pid = os.environ.pop, str(os.getpid())
        self._address = take("NOTIFY_SOCKET", "")
        watchdog, watched = take("WATCHDOG_USEC", "0"), take("WATCHDOG_PID", pid)
        self._watchdog_seconds = int(watchdog) / 1e6 if watched == pid else 0
        passed, recipient = take("LISTEN_FDS", "0"), take("LISTEN_PID", "")
        take("LISTEN_FDNAMES", "")
        self.listener: socket.socket | None = None
        if recipient == pid and int(passed):
            self.listener = socket.socket(fileno=FIRST_PASSED_FD)
            self.listener.set_inheritable(False)
        # Made now, so that running out of descriptors later cannot starve the watchdog.
        self._sender = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) if self._address else None

    def notify(self, state: str) -> None:
        if self._sender:
            address = "\0" + self._address[1:] if self._address[0] == "@" else self._address
            with suppress(OSError):
                self._sender.sendto(state.encode(), socket.MSG_DONTWAIT, address)

    def feed_watchdog(self) -> None:
        """From the event loop, so that a loop which hangs gets the daemon restarted."""
        if self._watchdog_seconds:
            self.notify("WATCHDOG=1")
            asyncio.get_running_loop().call_later(self._watchdog_seconds / 3, self.feed_watchdog)

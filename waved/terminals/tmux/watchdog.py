"""The daemon's side of the process in `watchdog_main`."""

import asyncio
import contextlib
import socket
import subprocess
import sys
import threading
from pathlib import Path

_PROGRAM = Path(__file__).with_name("watchdog_main.py")


class Watchdog:
    """Starts with the first client that it is given, and again if it has been killed."""

    def __init__(self) -> None:
        self._running: tuple[subprocess.Popen[bytes], socket.socket] | None = None

    def guard(self, output: int, commands: int, server: socket.socket) -> None:
        if self._running is None:
            channel, theirs = socket.socketpair()
            with theirs:
                process = subprocess.Popen(
                    [sys.executable, "-I", "-S", str(_PROGRAM)],
                    stdin=theirs.fileno(),
                    stdout=subprocess.DEVNULL,
                    cwd="/",
                    env={},
                    start_new_session=True,
                )
            asyncio.get_running_loop().add_reader(channel.fileno(), self._answer, channel)
            self._running = process, channel
        socket.send_fds(self._running[1], [b"+"], [output, commands, server.fileno()])

    def _answer(self, channel: socket.socket) -> None:
        with contextlib.suppress(OSError):
            if question := channel.recv(64):
                channel.send(question)
                return
        self.stop()

    def stop(self) -> None:
        """Its process stays until the server has let the clients go."""
        if self._running is not None:
            (process, channel), self._running = self._running, None
            asyncio.get_running_loop().remove_reader(channel.fileno())
            channel.close()
            threading.Thread(target=process.wait, daemon=True).start()

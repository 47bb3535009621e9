"""Where a mux listens."""

import asyncio
import os
import socket

from waved.keeper.peer import peer_died
from waved.terminals.traash.config import DEFAULT_PORT, TraashConfig, default_socket

CONNECT_TIMEOUT = 5.0


class UnixEndpoint:
    def __init__(self, path: str) -> None:
        self._path = path

    def __str__(self) -> str:
        return self._path

    def identity(self) -> tuple[int, int] | None:
        """Changes when another server takes the address."""
        try:
            status = os.stat(self._path)
        except OSError:
            return None
        return status.st_ino, status.st_mtime_ns

    async def connect(self) -> socket.socket:
        with socket.socket(socket.AF_UNIX) as sock:
            sock.setblocking(False)
            sock.connect(self._path)
            if peer_died(sock):
                raise ConnectionRefusedError(0, "the server has died")
            return sock.dup()


class TcpEndpoint:
    def __init__(self, host: str, port: int) -> None:
        self._address = (host, port)

    def __str__(self) -> str:
        return "{}:{}".format(*self._address)

    def identity(self) -> None:
        """No server can take a port while the last one's sockets are open, so none is needed."""

    async def connect(self) -> socket.socket:
        sock = await asyncio.to_thread(socket.create_connection, self._address, CONNECT_TIMEOUT)
        sock.setblocking(False)
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return sock


Endpoint = UnixEndpoint | TcpEndpoint


def endpoint_of(config: TraashConfig) -> Endpoint:
    if config.host is not None:
        return TcpEndpoint(config.host, config.port or DEFAULT_PORT)
    return UnixEndpoint(os.path.expanduser(config.socket or default_socket()))

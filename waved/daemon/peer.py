"""One client's connection."""

import asyncio
import os
import select
import socket
import struct
import sys
from collections import deque
from collections.abc import Callable, Iterator
from typing import Any, cast

import structlog

from waved.bus.subscription import Subscription
from waved_protocol.lines import MAX_LINE_BYTES, LineSplitter

log = structlog.get_logger()

# Past this many unread bytes a subscriber is served from the database instead.
CONGESTED_BYTES = 64 * 1024
# Past this many, its requests are not read either, so that replies cannot pile up.
DEAF_BYTES = 32 * 1024 * 1024


def peer_credentials(transport: asyncio.BaseTransport) -> tuple[int, int]:
    """The process and user at the other end of a Unix socket."""
    sock = transport.get_extra_info("socket")
    if sys.platform == "darwin":
        local, peer_credential, peer_pid = 0, 1, 2
        _, uid = struct.unpack_from("II", sock.getsockopt(local, peer_credential, 76))
        return sock.getsockopt(local, peer_pid), uid
    pid, uid, _ = struct.unpack("iII", sock.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))
    return pid, uid


class Peer(asyncio.Protocol):
    def __init__(
        self, peers: set[Peer], receive: Callable[[Peer, Iterator[bytes | None]], None]
    ) -> None:
        self.pid = 0
        self.congested = False
        self.subscription: Subscription | None = None
        self.on_close: list[Callable[[], object]] = []
        self.waits: set[asyncio.Future[Any]] = set()
        self.unanswered = 0
        self.memo: dict[str, Any] = {}
        """What features have worked out about this client, so that they do it once."""
        self._peers = peers
        self._receive = receive
        self._splitter = LineSplitter(MAX_LINE_BYTES)
        self._unread: deque[bytes | None] = deque()
        self._behind = self._stalled = self._said_all = False

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self.pid, uid = peer_credentials(transport)
        if uid != os.geteuid():
            log.warning("peer_refused", uid=uid, pid=self.pid)
            self.write(
                b'{"id":null,"error":{"code":"denied","message":"waved serves its own user"}}\n'
            )
            self._transport.close()
            return
        self._transport.set_write_buffer_limits(CONGESTED_BYTES)
        self._peers.add(self)

    def data_received(self, data: bytes) -> None:
        if self in self._peers:
            self._unread.extend(self._splitter.feed(data))
            if not self._behind:
                self._serve()

    def _serve(self) -> None:
        self._receive(self, self._lines())
        behind = bool(self._unread)
        if behind and not self._is_deaf():
            asyncio.get_running_loop().call_soon(self._serve)
        if behind != self._behind and not self._said_all and not self._transport.is_closing():
            (self._transport.pause_reading if behind else self._transport.resume_reading)()
        self._behind, self._stalled = behind, behind and self._is_deaf()
        if not behind:
            self.close_if_done()

    def _lines(self) -> Iterator[bytes | None]:
        while self._unread and not self._is_deaf():
            yield self._unread.popleft()

    def _is_deaf(self) -> bool:
        return self.congested and self._transport.get_write_buffer_size() > DEAF_BYTES

    def eof_received(self) -> bool:
        """`echo REQUEST | socat` shuts its sending side, and still wants what it asked for."""
        self.data_received(b"\n")
        self._said_all = True
        asyncio.get_running_loop().call_soon(self.close_if_done)
        return True

    def close_if_done(self) -> None:
        if not self._said_all or self._transport.is_closing():
            return
        if not (self.unanswered or self._unread or self.subscription) or self._hung_up():
            self._transport.close()

    def answered(self) -> None:
        self.unanswered -= 1
        if self._said_all and not self.unanswered:
            self.close_if_done()

    def write(self, lines: bytes) -> None:
        if not self._transport.is_closing():
            self._transport.write(lines)

    def close(self) -> None:
        self._transport.close()

    def pause_writing(self) -> None:
        self.congested = True

    def resume_writing(self) -> None:
        self.congested = False
        if self._stalled:
            self._stalled = False
            asyncio.get_running_loop().call_soon(self._serve)
        if self.subscription:
            self.subscription.catch_up()

    def connection_lost(self, exc: Exception | None) -> None:
        self._peers.discard(self)
        for wait in list(self.waits):
            wait.cancel()
        for callback in self.on_close:
            callback()

    def _hung_up(self) -> bool:
        poller = select.poll()
        poller.register(self._transport.get_extra_info("socket").fileno(), select.POLLHUP)
        return bool(poller.poll(0))

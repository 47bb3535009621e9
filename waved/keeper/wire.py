"""Messages between the daemon and the keeper. Standard library only, to keep the keeper small."""

import enum
import os
import socket
import struct
from collections import deque
from typing import NamedTuple

VERSION = 1
CHUNK_BYTES = 256 * 1024

# The header and HELLO must stay as they are in every version.
_HEADER = struct.Struct("<BQQI")


class Op(enum.IntEnum):
    HELLO = 1
    """Keeper: `channel` is my pid and `offset` my version."""
    HELD = 2
    """Keeper: a socket from an earlier daemon, with its last checkpoint."""
    CAUGHT_UP = 3
    """Keeper: that was all that I held when you connected."""
    DATA = 4
    OVERFLOW = 5
    """Keeper: my buffer or the socket's was full near here, and the server then drops frames."""
    CLOSED = 6
    """Keeper: the connection is over, and safe to close."""
    KEEP_FOR = 7
    """Daemon: wait `offset` milliseconds for my successor."""
    HOLD = 8
    """Daemon: a socket, and its first checkpoint."""
    PULSE = 9
    """Daemon: while I am away, go on asking this connection for the list of sessions."""
    CHECKPOINT = 10
    """Daemon: `payload` is my state after `offset` bytes, which you may forget."""
    RELEASE = 11
    """Daemon: take leave of the server on this connection."""


class Message(NamedTuple):
    op: int
    channel: int = 0
    offset: int = 0
    payload: bytes = b""
    sock: socket.socket | None = None


class Wire:
    """One end of a non-blocking Unix stream that carries messages and their sockets."""

    def __init__(self, sock: socket.socket) -> None:
        sock.setblocking(False)
        self.sock = sock
        self._incoming = bytearray()
        self._descriptors: deque[int] = deque()
        self._outgoing: deque[tuple[bytes, socket.socket | None]] = deque()

    def queue(self, message: Message) -> None:
        header = _HEADER.pack(message.op, message.channel, message.offset, len(message.payload))
        self._outgoing.append((header + message.payload, message.sock and message.sock.dup()))

    def flush(self) -> bool:
        """Send what fits, and say whether that was all. A dead peer shows in `receive`."""
        while self._outgoing:
            data, passed = self._outgoing[0]
            try:
                if passed:
                    count = socket.send_fds(self.sock, [data], [passed.fileno()])
                    passed.close()
                else:
                    count = self.sock.send(data)
            except OSError:
                return False
            if count < len(data):
                self._outgoing[0] = (data[count:], None)
            else:
                self._outgoing.popleft()
        return True

    def receive(self) -> list[Message]:
        """Raises `BlockingIOError` if nothing has come, and `ConnectionError` at the end."""
        data, descriptors, _, _ = socket.recv_fds(self.sock, CHUNK_BYTES, 8)
        if not data:
            raise ConnectionResetError
        for descriptor in descriptors:
            os.set_inheritable(descriptor, False)
        self._descriptors += descriptors
        self._incoming += data
        messages = []
        while len(self._incoming) >= _HEADER.size:
            op, channel, offset, length = _HEADER.unpack_from(self._incoming)
            end = _HEADER.size + length
            if len(self._incoming) < end:
                break
            sock = None
            if op in (Op.HELD, Op.HOLD) and self._descriptors:
                sock = socket.socket(fileno=self._descriptors.popleft())
                sock.setblocking(False)
            payload = bytes(self._incoming[_HEADER.size : end])
            messages.append(Message(op, channel, offset, payload, sock))
            del self._incoming[:end]
        return messages

    def close(self) -> None:
        self.sock.close()
        while self._descriptors:
            os.close(self._descriptors.pop())
        while self._outgoing:
            if passed := self._outgoing.pop()[1]:
                passed.close()

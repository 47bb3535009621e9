"""One connection in the keeper's hands."""

import contextlib
import socket
import struct
import time

from waved.keeper.peer import all_delivered, peer_died
from waved.keeper.wire import CHUNK_BYTES, Message, Op

MAX_RETAINED_BYTES = 16 * 1024 * 1024

# Spelled out because the protocol package would bring msgspec with it.
_HEADER = struct.Struct("<II")
_DETACH = _HEADER.pack(9, 0)
_LIST = _HEADER.pack(13, 0)
_SMALL_FRAMES = (5, 14, 23)  # Output, a list, an event.

# How long the server must have been silent after it got DETACH. Over TCP, "got" says only that
# its kernel has it.
_UNIX_SILENCE = 1.0
_TCP_SILENCE = 30.0


def _may_have_filled(sock: socket.socket, data: bytes) -> bool:
    """Whether the frames of one read had filled a Unix socket, so that others were dropped.

    Nothing else shows that loss. The kernel charges each write for a whole block of memory, so a
    few hundred short events are enough. The server's buffer has the same default size as ours.
    """
    charged = position = 0
    while sock.family == socket.AF_UNIX and position + _HEADER.size <= len(data):
        kind, length = _HEADER.unpack_from(data, position)
        if kind not in _SMALL_FRAMES:
            break
        size = _HEADER.size + length
        position += size
        block = 1 << (size + 319).bit_length()
        charged += max(block, 512) + 256 if block <= 4096 else size + 1024
    return charged >= 0.8 * sock.getsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF)


class Held:
    def __init__(self, channel: int, sock: socket.socket, offset: int, state: bytes) -> None:
        self.channel = channel
        self.sock = sock
        self.pulsed = False
        self.leaving = False
        self.ended = False
        self._checkpoint = (offset, state)
        self._log = bytearray()
        self._start = self._forwarded = offset
        self._overflow_at: int | None = None
        self._overflow_told = False
        self._farewell = _DETACH
        self._last_sign = 0.0

    @property
    def _end(self) -> int:
        return self._start + len(self._log)

    @property
    def has_room(self) -> bool:
        """When it has none it stops reading, and the server drops whole frames from then on."""
        return self._end - self._forwarded < MAX_RETAINED_BYTES

    def read(self) -> None:
        try:
            data = self.sock.recv(CHUNK_BYTES)
        except BlockingIOError:
            return
        except OSError:
            data = b""
        self.ended = not data
        self._last_sign = time.monotonic()
        if self.leaving:
            return
        self._log += data
        self._forget(min(self._end - MAX_RETAINED_BYTES, self._forwarded))
        if not self.has_room or _may_have_filled(self.sock, data):
            self._overflow_at, self._overflow_told = self._end, False

    def _forget(self, offset: int) -> None:
        if offset > self._start:
            del self._log[: offset - self._start]
            self._start = offset

    def checkpoint(self, offset: int, state: bytes) -> None:
        self._checkpoint = (offset, state)
        self._forget(offset)
        if self._overflow_at is not None and offset >= self._overflow_at:
            self._overflow_at = None

    def hand_over(self) -> Message:
        self.rewind()
        return Message(Op.HELD, self.channel, *self._checkpoint, self.sock)

    def rewind(self) -> None:
        """The daemon is gone, and what it had not checkpointed is for the next one."""
        self._forwarded, self._overflow_told = self._start, False

    def next_message(self) -> Message | None:
        """What the daemon has yet to hear."""
        overflow = None if self._overflow_told else self._overflow_at
        if overflow is not None and self._forwarded >= overflow:
            self._overflow_told = True
            return Message(Op.OVERFLOW, self.channel, overflow)
        offset = self._forwarded
        self._forwarded = min(overflow or self._end, offset + CHUNK_BYTES)
        data = bytes(self._log[offset - self._start : self._forwarded - self._start])
        return Message(Op.DATA, self.channel, offset, data) if data else None

    def leave(self) -> None:
        self.leaving = True
        self._overflow_at = None
        self._forwarded = self._end
        self._forget(self._end)
        self._say_farewell()

    def _say_farewell(self) -> None:
        with contextlib.suppress(OSError):
            if self._farewell:
                self._last_sign = time.monotonic()
                self._farewell = self._farewell[self.sock.send(self._farewell) :]

    def tend(self) -> None:
        """Called about once a second while it is leaving or has no daemon."""
        if peer_died(self.sock):
            self.ended = True
        elif self.leaving:
            self._say_farewell()
            silence = _UNIX_SILENCE if self.sock.family == socket.AF_UNIX else _TCP_SILENCE
            if self._farewell or not all_delivered(self.sock):
                self._last_sign = time.monotonic()
            elif time.monotonic() - self._last_sign >= silence:
                self.ended = True

    def pulse(self) -> None:
        """The replies tell the next daemon which sessions ended meanwhile, even if remade."""
        if self.pulsed and not self.leaving and all_delivered(self.sock):
            with contextlib.suppress(OSError):
                self.sock.send(_LIST)

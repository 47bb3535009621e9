"""Reads the frames of a server that abandons them half way.

traa.sh writes to a non-blocking socket. When that is full it gives the frame up, and later frames
follow directly, so a length cannot be trusted. Inside every frame but PTY_OUT the reader
therefore looks for the earliest header whose length and first bytes fit its type. No such bytes
can stand in JSON, in a list of names or in a snapshot's strings.

PTY_OUT carries whatever a program printed, fake frames included, so it is never searched. It
counts only if another header or the end of the data follows it. If not, it was cut itself, which
only TCP does, and nothing says where the next frame starts: the reader then discards all until
the server pauses, since the server starts again with a whole frame.
"""

import enum
import re
from typing import NamedTuple

from waved_protocol.traash.frames import HEADER, MAX_LIST_BYTES, MAX_OUTPUT_BYTES, Frame, Kind

_PANE_ID_BYTES = 4
_LENGTHS: dict[int, range] = {
    Kind.AUTH_OK: range(1, 2),
    Kind.AUTH_ERR: range(1),
    Kind.SNAPSHOT: range(4, 2**30),
    Kind.PTY_OUT: range(_PANE_ID_BYTES + 1, _PANE_ID_BYTES + MAX_OUTPUT_BYTES + 1),
    Kind.ACTION_DENIED: range(1),
    Kind.SESSION_LIST: range(MAX_LIST_BYTES + 1),
    Kind.STATE: range(2, 2**20),
    Kind.EVENT: range(2, 2**16),
    Kind.OK: range(1),
}
_OTHER_LENGTHS = range(2**16)

# The frames worth finding after a cut, by their first 12 bytes. Empty frames are left out: a
# snapshot's cells are full of their likes.
_SIGNATURE_BYTES = 12
_SIGNATURE = re.compile(
    rb"""\x04\0\0\0 ....     1NST
       | \x05\0\0\0 ..\0\0   (?!\0\0) ..\0\0
       | \x0e\0\0\0 ..\0\0   [^\0]{2}
       | \x11\0\0\0 ...\0    \{"[a-z]
       | \x17\0\0\0 ..\0\0   \{"[a-z]""",
    re.VERBOSE | re.DOTALL,
)
_SIGNATURE_START = re.compile(rb"[\x04\x05\x0e\x11\x17](?:\0\0\0|\0{0,2}\Z)")


class Cut(NamedTuple):
    """Frames are missing here. `start` is what came of the one that was cut, if that is known."""

    start: Frame | None = None


class Waiting(enum.Enum):
    NOTHING = enum.auto()
    FOR_DATA = enum.auto()
    """Inside a frame. Only the next frame can show that it was cut, so ask the server for one."""
    FOR_PAUSE = enum.auto()
    """Discarding. Call `pause` when no data has come for a moment."""


class _Undecided(Exception):
    """More data is needed."""


class FrameReader:
    def __init__(self) -> None:
        self._buffer = bytearray()
        self._searched = HEADER.size
        self._discarding = False

    @property
    def waiting(self) -> Waiting:
        if self._discarding:
            return Waiting.FOR_PAUSE
        return Waiting.FOR_DATA if self._buffer else Waiting.NOTHING

    def feed(self, data: bytes) -> list[Frame | Cut]:
        if not self._discarding:
            self._buffer += data
        return self._read(paused=False)

    def pause(self) -> list[Frame | Cut]:
        """The server is silent, so what looked like the start of a small frame was none."""
        items = self._read(paused=True)
        self._discarding = False
        return items

    def lose_place(self) -> None:
        """Bytes are missing from the stream, not necessarily whole frames."""
        self._drop(len(self._buffer))
        self._discarding = True

    def _drop(self, count: int) -> None:
        del self._buffer[:count]
        self._searched = HEADER.size

    def _read(self, paused: bool) -> list[Frame | Cut]:
        items: list[Frame | Cut] = []
        while len(self._buffer) >= HEADER.size:
            try:
                items.append(self._next(paused))
            except _Undecided:
                break
        return items

    def _next(self, paused: bool) -> Frame | Cut:
        buffer = self._buffer
        kind, length = HEADER.unpack_from(buffer)
        end = HEADER.size + length
        if not self._header_at(0) or (kind == Kind.PTY_OUT and not self._followed(end)):
            self.lose_place()
            return Cut()
        cut = None if kind == Kind.PTY_OUT else self._find_cut(end, paused)
        if cut is None and len(buffer) < end:
            raise _Undecided
        frame = Frame(kind, bytes(memoryview(buffer)[HEADER.size : cut or end]))
        self._drop(cut or end)
        return frame if cut is None else Cut(frame)

    def _header_at(self, position: int) -> bool:
        kind, length = HEADER.unpack_from(self._buffer, position)
        return 0 < kind < 256 and length in _LENGTHS.get(kind, _OTHER_LENGTHS)

    def _followed(self, end: int) -> bool:
        """Whether a frame that ends at `end` is followed by a header, or by nothing."""
        if len(self._buffer) == end:
            return True
        if len(self._buffer) < end + HEADER.size:
            raise _Undecided
        return self._header_at(end)

    def _find_cut(self, end: int, paused: bool) -> int | None:
        """Where another frame starts inside the one that should last until `end`."""
        buffer = self._buffer
        while (
            match := _SIGNATURE.search(buffer, self._searched, end + _SIGNATURE_BYTES)
        ) and match.start() < end:
            self._searched = match.start()
            try:
                if self._frame_at(match.start(), paused):
                    return match.start()
            except _Undecided:
                if not paused:
                    raise
            self._searched += 1
        self._searched = max(self._searched, len(buffer) - _SIGNATURE_BYTES + 1)
        partial = _SIGNATURE_START.search(buffer, self._searched, end + _SIGNATURE_BYTES)
        if partial and partial.start() < end and not paused:
            raise _Undecided
        return None

    def _frame_at(self, position: int, paused: bool) -> bool:
        if not self._header_at(position):
            return False
        kind, length = HEADER.unpack_from(self._buffer, position)
        start, end = position + HEADER.size, position + HEADER.size + length
        if kind == Kind.SESSION_LIST:
            names = self._buffer[start:end]
            if length < 2 or 0 in names or not self._followed(end):
                return False
            return names.endswith(b"\n") or length == MAX_LIST_BYTES
        if kind == Kind.PTY_OUT and len(self._buffer) == end and not paused:
            raise _Undecided  # Cells can look like this, and a read can end anywhere in them.
        return kind != Kind.PTY_OUT or self._followed(end)

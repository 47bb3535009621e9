"""Moves one output stream from its pipe into its file.

Jobs write to pipes and not to the files themselves: `echo >/dev/stderr` would truncate a file.
"""

import errno
import os
import sys

from waved.core.files import write_all
from waved.runner.flood import PIPE_BYTES, Flood, widen

BUSY_BYTES = 32 * 1024


class Capture:
    """The file is made at the first byte, so a silent job costs no file."""

    def __init__(self, source: int, path: str) -> None:
        os.set_blocking(source, False)
        self.source = source
        self.size = 0
        self.at_end = False
        self._path = path
        self._file: int | None = None
        self._widened = False
        self._flood: Flood | None = None

    def pull(self, room: int, wanted: bool) -> bytes | None:
        """Store what is waiting, up to `room` bytes and one more, which is dropped.

        Returns what was read, or `b""` if that was not `wanted` and did not have to pass through
        this process, or `None` if nothing was waiting. Raises `OverflowError` past `room`.
        """
        try:
            if self._flood and room and not wanted:
                data, count = b"", self._flood.move(self.source, self.size, room)
            else:
                data = self._read()
                count = min(len(data), room)
                self._store(data[:count])
        except BlockingIOError:
            return None
        self.size += count
        if self._flood:
            self._flood.grown_to(self.size)
        elif self._widened and self._file and self.size >= PIPE_BYTES:
            self._flood = Flood(self._file)
        if len(data) > room:
            raise OverflowError
        self.at_end = not count
        return data if count else None

    def replace(self, path: str, content: bytes) -> None:
        """Keep what was captured where it is, and make `content` in `path` the stream."""
        self._close_file()
        self._path, self.size = path, len(content)
        self._store(content)

    def sync(self) -> None:
        self._end_flood()
        if self._file is not None:
            os.fsync(self._file)

    def close(self) -> None:
        os.close(self.source)
        self._close_file()

    def _end_flood(self) -> None:
        if self._flood:
            self._flood.close()
            self._flood = None

    def _close_file(self) -> None:
        self._end_flood()
        if self._file is not None:
            os.close(self._file)
            self._file = None

    def _read(self) -> bytes:
        try:
            return os.read(self.source, PIPE_BYTES if self._widened else 2 * BUSY_BYTES)
        except OSError as error:
            # A terminal says this where a pipe gives the end of the file.
            if error.errno == errno.EIO:
                return b""
            raise

    def _store(self, data: bytes) -> None:
        if not data:
            return
        if self._file is None:
            if not os.access(directory := os.path.dirname(self._path), os.F_OK):
                os.makedirs(directory, 0o700, exist_ok=True)
            self._file = os.open(self._path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600)
        write_all(self._file, data)
        if sys.platform == "linux" and len(data) >= BUSY_BYTES and not self._widened:
            widen(self.source)
            self._widened = True

"""Stores a stream of many megabytes with the least copying and waiting. Linux only."""

import ctypes
import fcntl
import os
from contextlib import suppress

PIPE_BYTES = 1024 * 1024
STEP_BYTES = 4 * 1024 * 1024
# On a fuller disk, blocks that are set aside could be the ones that another job needs.
AMPLE_BYTES = 1024**3
_AHEAD_BYTES = ctypes.c_long(2 * STEP_BYTES)
_FALLOC_FL_KEEP_SIZE, _SYNC_FILE_RANGE_WRITE = 1, 2

_libc = ctypes.CDLL(None)


def widen(pipe: int) -> None:
    """The kernel refuses once this user's pipes hold 64 MiB together."""
    with suppress(OSError):
        fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, PIPE_BYTES)


class Flood:
    """The file's side of such a stream."""

    def __init__(self, file: int) -> None:
        self._file = file
        self._written_out = 0
        self._outlet, self._inlet = os.pipe()
        widen(self._inlet)

    def move(self, source: int, size: int, room: int) -> int:
        """A pipe is locked while it is copied from, so its pages go to a second one first.

        The job can then write more while these are stored.
        """
        # Writes that end on round offsets let the kernel cache the file in large pieces.
        limit = min(room, PIPE_BYTES - size % PIPE_BYTES)
        left = count = os.splice(source, self._inlet, limit)
        while left:
            left -= os.splice(self._outlet, self._file, left)
        return count

    def grown_to(self, size: int) -> None:
        """Only hints, so their errors do not matter."""
        if size - self._written_out < STEP_BYTES:
            return
        # Little is then left for the sync at the end.
        start, to_end = ctypes.c_int64(self._written_out), ctypes.c_int64(0)
        _libc.sync_file_range(self._file, start, to_end, _SYNC_FILE_RANGE_WRITE)
        # Filling blocks that are set aside takes a third less time.
        disk = os.fstatvfs(self._file)
        if disk.f_bavail * disk.f_frsize > AMPLE_BYTES:
            _libc.fallocate(self._file, _FALLOC_FL_KEEP_SIZE, ctypes.c_long(size), _AHEAD_BYTES)
        self._written_out = size

    def close(self) -> None:
        os.close(self._outlet)
        os.close(self._inlet)
        settle(self._file)


def settle(file: int | str) -> int:
    """Give back the blocks that were set aside and not needed. Returns the file's size."""
    size = 0
    with suppress(OSError):
        size = os.path.getsize(file)
        os.truncate(file, size)
    return size

"""The file by which an attempt runs once.

Whoever creates the marker owns the attempt. A runner does so before it spawns, and locks it
until the outcome is written in it. Recovery tries the same creation before it requeues:

| marker                      | the attempt                                 |
|-----------------------------|---------------------------------------------|
| absent or empty             | never started, and now never will           |
| locked                      | is running                                  |
| unlocked, with an outcome   | ended                                       |
| unlocked, without one       | is lost: it started, and its runner is gone |
"""

import fcntl
import os
from contextlib import suppress
from typing import Any, Literal

from msgspec import DecodeError, Struct

from waved.core.files import write_all
from waved.runner.messages import VERSION, Outcome
from waved_protocol import codec

MARKERS = "markers"


class Record(Struct, omit_defaults=True):
    """One line of a marker. Together, the lines say all that is known."""

    version: int | None = None
    pid: int | None = None
    spawned_at: float | None = None
    report: dict[str, Any] = {}
    outcome: Outcome | None = None


_decoder = codec.Decoder(Record)
_FIRST_LINE = codec.encode(Record(version=VERSION)) + b"\n"


def attempt_name(runner: str, job: int, attempt: int) -> str:
    return f"{runner}.{job}.{attempt}"


def find_highest_job(directory: str | os.PathLike[str]) -> int:
    """The highest job number that has a marker, or 0."""
    names = os.listdir(directory) if os.path.isdir(directory) else []
    numbers = (name.split(".")[1] for name in names if name.count(".") == 2)
    return max(map(int, filter(str.isdecimal, numbers)), default=0)


class Marker:
    """A runner's claim. Raises `OSError` if the attempt is taken or the disk is full."""

    def __init__(self, name: str) -> None:
        self.path = f"{MARKERS}/{name}"
        self._fd = os.open(self.path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
        try:
            fcntl.flock(self._fd, fcntl.LOCK_EX)
            write_all(self._fd, _FIRST_LINE)
        except OSError:
            os.close(self._fd)
            os.unlink(self.path)
            raise

    def add(self, record: Record, sync: bool = False) -> bool:
        """Say whether it could be written; a full disk is no reason to stop a job."""
        try:
            write_all(self._fd, codec.encode(record) + b"\n")
            if sync:
                os.fsync(self._fd)
        except OSError:
            return False
        return True

    def release(self) -> None:
        os.close(self._fd)


def recover(path: str) -> Record | Literal["unstarted", "running"]:
    with open(path, "a+b") as marker:
        try:
            fcntl.flock(marker, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return "running"
        marker.seek(0)
        lines = marker.read().splitlines()
    if not lines:
        return "unstarted"
    known = Record()
    for line in lines:
        with suppress(DecodeError):
            record = _decoder.decode(line)
            known.report |= record.report
            known.outcome = record.outcome or known.outcome
            if record.pid:
                known.pid, known.spawned_at = record.pid, record.spawned_at
    return known

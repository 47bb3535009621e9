"""The seam for jobs that are more than one command, such as a delegation.

A driver is a function that the runner calls in a fork of itself, in place of spawning `argv`.
It has the job's folder, environment, umask and standard streams, and is ended with the job's
tree: SIGTERM first, then SIGKILL. What it returns is the job's exit code. A fork costs a
millisecond where a new interpreter costs thirty, and it keeps working when waved is upgraded
under it, provided that the driver's module imports all that it needs at the top.
"""

import os
from collections.abc import Callable
from typing import Any

from msgspec import Struct

from waved_protocol import codec

REPORT_FD = 3


class DriverContext(Struct):
    job: int
    attempt: int
    payload: dict[str, Any]
    """Whatever the daemon's side of the driver put there at dispatch."""
    stem: str
    """Files named `stem` + `.anything` belong to this attempt and are removed with the job."""
    output_limit: int
    stdin_path: str = ""
    """The job's stored input, which is also its stdin unless it has a `tty`."""

    def report(self, **fields: object) -> None:
        """Tell the daemon something. Later values replace earlier ones of the same name.

        Reports are kept in the attempt's marker, so they outlive a lost runner. `progress` (one
        line; passed on at a bounded rate and not kept) and `reason` (why the job failed) mean
        something to every job; the rest is for the driver's `JobHooks`.
        """
        with os.fdopen(REPORT_FD, "wb", closefd=False) as channel:
            channel.write(codec.encode(fields) + b"\n")


Driver = Callable[[DriverContext], int]

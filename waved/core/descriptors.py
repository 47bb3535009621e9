"""The daemon's limit on open files, which jobs must not inherit."""

import asyncio
import errno
import os
import resource
from contextlib import ExitStack, suppress
from typing import Any

from waved_protocol.errors import WavedError

WANTED = 65536
MIN_LIMIT = 64
SHORTAGES = (errno.EMFILE, errno.ENFILE, errno.EAGAIN, errno.ENOMEM)
"""Errors that pass: what met one is tried again after `SHORTAGE_SECONDS`."""
SHORTAGE_SECONDS = 0.25
_TO_START_A_PROCESS = 12

_USUAL_LIMIT = 1024
_SOFT_LIMIT, _HARD_LIMIT = resource.getrlimit(resource.RLIMIT_NOFILE)
STARTING_LIMIT = max(_SOFT_LIMIT, min(_HARD_LIMIT, _USUAL_LIMIT))


def raise_limit() -> None:
    """Raises `WavedError` if the hard limit is too low for a daemon to work."""
    if _HARD_LIMIT < MIN_LIMIT:
        message = f"the limit on open files (`ulimit -n`) is {_HARD_LIMIT}"
        raise WavedError("limit", f"{message}, and the daemon needs at least {MIN_LIMIT}")
    with suppress(ValueError, OSError):
        raised = max(STARTING_LIMIT, min(_HARD_LIMIT, WANTED))
        resource.setrlimit(resource.RLIMIT_NOFILE, (raised, _HARD_LIMIT))


async def start_process(
    *argv: str | os.PathLike[str], **options: Any
) -> asyncio.subprocess.Process:
    """uvloop leaks the descriptors that it got if it cannot get all, so see first that it can."""
    with ExitStack() as spare:
        for _ in range(_TO_START_A_PROCESS):
            spare.callback(os.close, os.open(os.devnull, os.O_RDONLY))
    return await asyncio.create_subprocess_exec(*argv, **options)

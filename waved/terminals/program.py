"""Runs a short-lived outside program for the daemon, such as `wsh` or `notify-send`."""

import asyncio
import contextlib
from collections.abc import Mapping, Sequence
from subprocess import DEVNULL, PIPE, CompletedProcess

from waved.core.descriptors import start_process


async def run_program(
    argv: Sequence[str], env: Mapping[str, str], timeout: float
) -> CompletedProcess[bytes]:
    """Raises `OSError` if it cannot start. It is killed on `TimeoutError` and on cancellation."""
    process = await start_process(*argv, env=env, cwd="/", stdin=DEVNULL, stdout=PIPE, stderr=PIPE)
    try:
        async with asyncio.timeout(timeout):
            stdout, stderr = await process.communicate()
    finally:
        with contextlib.suppress(ProcessLookupError):
            process.kill()
    return CompletedProcess(argv, await process.wait(), stdout, stderr)

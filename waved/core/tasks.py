"""Background work that nobody awaits."""

import asyncio
from collections.abc import Coroutine
from typing import Any

# The event loop holds its tasks only weakly.
_running: set[asyncio.Task[None]] = set()


def spawn(coroutine: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
    """An exception that escapes goes to the loop's exception handler, and so to the log."""
    task = asyncio.get_running_loop().create_task(coroutine)
    _running.add(task)
    task.add_done_callback(_running.discard)
    return task

"""Keeps git off the daemon's loop."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

# Not the loop's own pool, which applies that wait for one checkout could fill.
_pool = ThreadPoolExecutor(4, "git")


async def off_loop[T](function: Callable[[], T]) -> T:
    return await asyncio.get_running_loop().run_in_executor(_pool, function)

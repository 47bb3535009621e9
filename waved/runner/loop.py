"""The runner's event loop. asyncio would double its start-up time, and it must be safe to fork."""

import math
import select
import time
from collections.abc import Callable

Callback = Callable[[], None]
LONGEST_POLL_MS = 3_600_000


class Loop:
    """A descriptor has one callback, and a callback has one deadline.

    Deadlines use the monotonic clock, which stands still while the machine sleeps.
    """

    def __init__(self) -> None:
        self._poll = select.poll()
        self._callbacks: dict[int, Callback] = {}
        self._deadlines: dict[Callback, float] = {}

    def watch(self, fd: int, callback: Callback, writing: bool = False) -> None:
        self._poll.register(fd, select.POLLOUT if writing else select.POLLIN)
        self._callbacks[fd] = callback

    def forget(self, fd: int) -> None:
        if self._callbacks.pop(fd, None):
            self._poll.unregister(fd)

    def after(self, seconds: float, callback: Callback) -> None:
        self._deadlines[callback] = time.monotonic() + seconds

    def pending(self, callback: Callback) -> bool:
        return callback in self._deadlines

    def cancel(self, *callbacks: Callback) -> None:
        for callback in callbacks:
            self._deadlines.pop(callback, None)

    def turn(self) -> None:
        timeout = None
        if self._deadlines:
            left = min(self._deadlines.values()) - time.monotonic()
            timeout = min(LONGEST_POLL_MS, max(0, math.ceil(left * 1000)))
        # An earlier callback may close a descriptor, and a new one may then get its number.
        for fd, callback in [(fd, self._callbacks[fd]) for fd, _ in self._poll.poll(timeout)]:
            if self._callbacks.get(fd) is callback:
                callback()
        if self._deadlines:
            now = time.monotonic()
            for callback in list(self._deadlines):
                if self._deadlines.get(callback, math.inf) <= now:
                    del self._deadlines[callback]
                    callback()

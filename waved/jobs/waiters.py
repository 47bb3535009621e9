"""Requests that are answered when a job has got far enough."""

import asyncio
from collections.abc import Callable
from typing import Any

from waved.jobs.model import Entry
from waved.jobs.table import JobTable

Waiter = tuple[Callable[[], bool], Callable[[], Any]]


class Waiters:
    def __init__(self, table: JobTable) -> None:
        self._table = table
        self._waiting: dict[int, dict[asyncio.Future[Any], Waiter]] = {}
        self._loop = asyncio.get_running_loop()
        table.on_commit.append(self.wake)

    def when[T](
        self,
        entry: Entry,
        ready: Callable[[], bool],
        result: Callable[[], T],
        timeout: float | None = None,
    ) -> T | asyncio.Future[T]:
        """`result()`, once `ready()` holds for a committed state, or after `timeout`."""
        job = entry.job.id
        if job not in self._table.changed and ready():
            return result()
        future: asyncio.Future[T] = self._loop.create_future()
        self._waiting.setdefault(job, {})[future] = (ready, result)
        timer = None
        if timeout is not None:
            timer = self._loop.call_later(timeout, _resolve, future, result)

        def forget(_: object) -> None:
            if timer:
                timer.cancel()
            waiting = self._waiting[job]
            del waiting[future]
            if not waiting:
                del self._waiting[job]

        future.add_done_callback(forget)
        return future

    def wake(self, entry: Entry) -> None:
        waiting = self._waiting.get(entry.job.id)
        if waiting and entry.job.id not in self._table.changed:
            for future, (ready, result) in waiting.items():
                if ready():
                    _resolve(future, result)

    def refuse(self, job: int, error: Exception) -> None:
        for future in self._waiting.get(job, {}):
            if not future.done():
                future.set_exception(error)


def _resolve[T](future: asyncio.Future[T], result: Callable[[], T]) -> None:
    if not future.done():
        try:
            future.set_result(result())
        except Exception as error:
            future.set_exception(error)

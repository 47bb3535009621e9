"""Decides which ready job takes a slot next.

A running job lends its slot for as long as it has unended children, but only to jobs that
another job is waiting for. So a parent never deadlocks its queue, and a queue of parents does
not all start at once.
"""

import heapq
from collections.abc import Callable, Container, Iterator
from dataclasses import dataclass, field


@dataclass(eq=False)
class Queue:
    slots: int
    paused: bool = False
    active: set[int] = field(default_factory=set)
    ordinary: list[tuple[int, int]] = field(default_factory=list)
    borrowers: list[tuple[int, int]] = field(default_factory=list)


class Scheduler:
    """Higher priority goes first, then the older job. `lenders` are the jobs with children."""

    def __init__(self, lenders: Container[int]) -> None:
        self._lenders = lenders
        # A job that leaves is only dropped from here; its place in a heap is skipped later.
        self._ready: dict[int, tuple[Queue, int, bool]] = {}
        self._parked: dict[int, tuple[Queue, int, bool]] = {}
        self._with_work: set[Queue] = set()

    def add(self, job: int, queue: Queue, priority: int, borrows: bool) -> None:
        self._parked.pop(job, None)
        self._ready[job] = (queue, priority, borrows)
        heapq.heappush(queue.borrowers if borrows else queue.ordinary, (-priority, job))
        self._with_work.add(queue)

    def let_borrow(self, job: int) -> None:
        if ticket := self._ready.get(job) or self._parked.get(job):
            self.add(job, ticket[0], ticket[1], True)

    def remove(self, job: int, queue: Queue) -> None:
        self._ready.pop(job, None)
        self._parked.pop(job, None)
        if job in queue.active:
            queue.active.remove(job)
            self.unpark()

    def unpark(self) -> None:
        for job, ticket in list(self._parked.items()):
            self.add(job, *ticket)

    def take(self, is_held: Callable[[int], bool]) -> Iterator[int]:
        """Give out the free slots. A held job is parked until a slot is freed or `unpark`."""
        for queue in list(self._with_work):
            while (job := self._next(queue)) is not None:
                ticket = self._ready.pop(job, None)
                if ticket and is_held(job):
                    self._parked[job] = ticket
                elif ticket:
                    queue.active.add(job)
                    yield job
            if not queue.ordinary and not queue.borrowers:
                self._with_work.discard(queue)

    def _next(self, queue: Queue) -> int | None:
        if queue.paused:
            return None
        if queue.borrowers and sum(job not in self._lenders for job in queue.active) < queue.slots:
            return heapq.heappop(queue.borrowers)[1]
        if queue.ordinary and len(queue.active) < queue.slots:
            return heapq.heappop(queue.ordinary)[1]
        return None

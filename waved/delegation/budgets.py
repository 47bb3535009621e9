"""Who pays for a delegation: its own budget, its ancestors', and its queue's for the day.

An agent may tell its cost only when it stops, so every attempt starts with a cap, and that much
is set aside from the budgets that it shares. A job that reaches a cap while those budgets still
hold money continues its conversation with a new one.
"""

import asyncio
from collections.abc import Callable, Iterator
from datetime import date

from msgspec import Struct

from waved.delegation.payload import ACCOUNT, PROGRESS
from waved.jobs.jobs import MAX_TIMER_SECONDS, Jobs
from waved.jobs.model import Entry
from waved.store.notes import Notes

# Smaller shares would interrupt a job more often than it can do anything.
MIN_SHARE = 1.0
_NOTE = "delegation:spent:"


class Day(Struct):
    date: str
    spent: float = 0


class Pool(Struct):
    """A budget that several jobs draw on."""

    name: str
    left: float
    draws: Callable[[Entry], bool]


def _dollars(amount: float) -> float:
    """Without the dust of binary fractions, which would make nothing look like something."""
    return round(amount, 6)


def left_of(entry: Entry) -> float | None:
    """What remains of a job's own budget."""
    if not entry.job.delegation:
        return None
    account = ACCOUNT.of(entry)
    return None if account.budget is None else _dollars(account.budget - account.spent)


class Budgets:
    def __init__(self, jobs: Jobs, notes: Notes) -> None:
        self._jobs = jobs
        self._notes = notes
        self._days = notes.under(_NOTE, Day)
        self._timer: asyncio.TimerHandle | None = None

    def lineage(self, entry: Entry | None) -> list[Entry]:
        """The delegations among a job and its ancestors, nearest first."""
        if entry is None:
            return []
        found = [entry, *filter(None, map(self._jobs.table.find, entry.plan.ancestors))]
        return [each for each in found if each.job.delegation]

    def remaining(self, entry: Entry | None) -> float | None:
        """The least that is left to a job or any of its ancestors."""
        amounts = (left for left in map(left_of, self.lineage(entry)) if left is not None)
        return min(amounts, default=None)

    def spent_today(self, queue: str) -> float:
        day = self._days.get(queue)
        return day.spent if day and day.date == date.today().isoformat() else 0

    def left_today(self, queue: str) -> float | None:
        budget = self._jobs.queues.config(queue).daily_budget
        return None if budget is None else _dollars(budget - self.spent_today(queue))

    def explain_spent(self, queue: str) -> str | None:
        if (left := self.left_today(queue)) is None or left > 0:
            return None
        budget = self._jobs.queues.config(queue).daily_budget
        return f"queue {queue} has spent its daily budget of ${budget:g}; it waits for midnight"

    def charge(self, entry: Entry, dollars: float) -> None:
        for payer in self.lineage(entry):
            ACCOUNT.update(payer, spent=ACCOUNT.of(payer).spent + dollars)
            self._jobs.table.save(payer)
        queue = entry.job.queue
        self._days[queue] = Day(date.today().isoformat(), self.spent_today(queue) + dollars)
        self._notes.set(_NOTE + queue, self._days[queue])

    def set_aside(self, entry: Entry) -> str | None:
        """Give a job that is about to start its cap, or say why it must wait."""
        queue, own = entry.job.queue, left_of(entry)
        remaining = self.remaining(entry)
        if remaining is not None and remaining <= 0:
            PROGRESS.update(entry, cap=0)
            return None
        if spent := self.explain_spent(queue):
            self._wake_tomorrow(date.today())
            return spent
        cap = own
        for pool in self._pools(entry):
            free = _dollars(pool.left - sum(map(_unspent_cap, self._rivals(entry, pool))))
            if free <= 0:
                return f"running jobs may need the rest of {pool.name}"
            share = own or max(pool.left / self._jobs.queues[queue].slots, MIN_SHARE)
            cap = _dollars(min(cap or share, share, free))
        PROGRESS.update(entry, cap=cap)
        return None

    def forget_old_days(self) -> None:
        for queue in [queue for queue in self._days if not self.spent_today(queue)]:
            del self._days[queue]
            self._notes.delete(_NOTE + queue)

    def _pools(self, entry: Entry) -> Iterator[Pool]:
        for ancestor in self.lineage(entry)[1:]:
            if (left := left_of(ancestor)) is not None:
                yield _pool_below(ancestor.job.id, left)
        queue = entry.job.queue
        if (left := self.left_today(queue)) is not None:
            yield Pool(f"queue {queue}'s daily budget", left, lambda each: each.job.queue == queue)

    def _rivals(self, entry: Entry, pool: Pool) -> Iterator[Entry]:
        for other in self._jobs.active():
            # A job with children may be waiting for this one, so it lends its cap like its slot.
            lends = other.job.id in self._jobs.below
            if other is not entry and other.job.delegation and not lends and pool.draws(other):
                yield other

    def _wake_tomorrow(self, today: date) -> None:
        if self._timer:
            self._timer.cancel()
        if date.today() == today:
            loop = asyncio.get_running_loop()
            self._timer = loop.call_later(MAX_TIMER_SECONDS, self._wake_tomorrow, today)
        else:
            self._jobs.reconsider()


def _pool_below(job: int, left: float) -> Pool:
    return Pool(f"job {job}'s budget", left, lambda each: job in each.plan.ancestors)


def _unspent_cap(entry: Entry) -> float:
    in_this_attempt = (entry.job.cost or 0) - (ACCOUNT.of(entry).earlier.cost or 0)
    return max(0, (PROGRESS.of(entry).cap or 0) - in_this_attempt)

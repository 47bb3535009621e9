"""Counts each job in the very transaction that ends it, so the sums are exact after a crash."""

import math
import sqlite3
import time
from bisect import bisect_left
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from msgspec import Struct

from waved.jobs.model import UNENDED
from waved.jobs.table import JobTable
from waved_protocol.messages.delegation_record import Tokens
from waved_protocol.messages.jobs import Job
from waved_protocol.messages.stats import Grouping

BOUNDS = (0.1, 0.5, 1, 5, 15, 30, 60, 120, 300, 600, 1800, 3600, math.inf)
NEVER_RAN = 0

_NO_TOKENS = Tokens()
_ADD = """
INSERT INTO job_totals VALUES (?, ?, ?, ?, ?, 1, ?, ?, ?, ?, ?)
ON CONFLICT (day, queue, agent, state, bound) DO UPDATE SET
    jobs = jobs + 1,
    seconds = seconds + excluded.seconds,
    longest = max(longest, excluded.longest),
    cost = coalesce(cost + excluded.cost, cost, excluded.cost),
    input_tokens = input_tokens + excluded.input_tokens,
    output_tokens = output_tokens + excluded.output_tokens
"""
_SUM = """
SELECT {columns}, state, bound, sum(jobs), sum(seconds), max(longest), sum(cost),
       total(input_tokens), total(output_tokens)
FROM job_totals
WHERE day >= ? AND queue = coalesce(?, queue) AND agent = coalesce(?, agent)
GROUP BY 1, 2, 3, 4, 5
"""


class Sum(Struct):
    """Jobs that ended alike. A column that was not grouped by is empty."""

    day: str
    queue: str
    agent: str
    state: str
    bound: float
    jobs: int
    seconds: float
    longest: float
    cost: float | None
    input_tokens: float
    output_tokens: float


class Ledger:
    """A writer of the journal."""

    def __init__(self, table: JobTable) -> None:
        self._table = table

    def write(self, db: sqlite3.Connection) -> None:
        for entry in self._table.changed.values():
            if entry.ended and (entry.stored is None or entry.stored[0] in UNENDED):
                db.execute(_ADD, _row(entry.job))

    def committed(self) -> None:
        pass


def _row(job: Job) -> tuple[object, ...]:
    day = time.strftime("%Y-%m-%d", time.localtime((job.finished_at or 0) / 1000))
    bound = NEVER_RAN if job.duration is None else BOUNDS[bisect_left(BOUNDS, job.duration)]
    seconds = job.duration or 0
    tokens = (job.delegation and job.delegation.tokens) or _NO_TOKENS
    # As floats: an agent can report a count that SQLite's integers cannot hold.
    spent = (job.cost, float(tokens.input), float(tokens.output))
    return (day, job.queue, job.agent or "", job.state, bound, seconds, seconds, *spent)


def read_sums(
    database: Path,
    by: Sequence[Grouping],
    since: str | None = None,
    queue: str | None = None,
    agent: str | None = None,
) -> list[Sum]:
    """Has a connection of its own, so that a thread can add up years of rows."""
    columns = ", ".join(name if name in by else "''" for name in ("day", "queue", "agent"))
    with closing(sqlite3.connect(f"{database.as_uri()}?mode=ro", uri=True)) as db:
        rows = db.execute(_SUM.format(columns=columns), (since or "", queue, agent))
        return [Sum(*row) for row in rows]

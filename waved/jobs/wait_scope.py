"""Which jobs a `wait` with no selection covers, and which results have been reported."""

import asyncio
import sqlite3
from collections.abc import Collection, Iterable

from waved.jobs.caller import get_session_range
from waved.store.journal import Journal
from waved_protocol import codec

# Long enough for a busy client's marks to share the commits of its next jobs.
DEFERRED_COMMIT_SECONDS = 0.05

_IN_SESSION = "session IS NOT NULL AND NOT reported AND session BETWEEN ? AND ?"
_UNREPORTED = f"""
WITH RECURSIVE covered (id) AS (
    SELECT id FROM jobs WHERE {_IN_SESSION}
    UNION
    SELECT jobs.id FROM jobs JOIN covered ON parent = covered.id WHERE NOT reported
)
SELECT id FROM covered
"""


class WaitScopes:
    """Queries show committed jobs only, so callers flush the journal first."""

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._reported: set[int] = set()
        self._timer: asyncio.TimerHandle | None = None
        journal.writers.append(self)

    def list_unreported(self, pid: int) -> set[int]:
        """The unreported jobs of the process session of `pid`, and their unreported descendants."""
        rows = self._journal.db.execute(_UNREPORTED, get_session_range(pid))
        return {job for (job,) in rows} - self._reported

    def list_added(self, pid: int, covered: Iterable[int], last_id: int) -> set[int]:
        """The jobs after `last_id` that the session of `pid`, or a covered job, has queued."""
        query = "SELECT id, parent, session BETWEEN ? AND ? FROM jobs WHERE id > ? ORDER BY id"
        parents, added = set(covered), set[int]()
        for job, parent, is_own in self._journal.db.execute(
            query, (*get_session_range(pid), last_id)
        ):
            if is_own or parent in parents or parent in added:
                added.add(job)
        return added

    def mark_reported(self, jobs: Collection[int]) -> None:
        """Commits with the next change, or after `DEFERRED_COMMIT_SECONDS`."""
        self._reported.update(jobs)
        if self._reported and self._timer is None:
            loop = asyncio.get_running_loop()
            self._timer = loop.call_later(DEFERRED_COMMIT_SECONDS, self.schedule_commit)

    def schedule_commit(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None
        if self._reported:
            self._journal.touch()

    def write(self, db: sqlite3.Connection) -> None:
        if self._reported:
            db.execute(
                "UPDATE jobs SET reported = 1 WHERE id IN (SELECT value FROM json_each(?))"
                " AND finished_at IS NOT NULL AND NOT reported",
                (codec.encode(list(self._reported)).decode(),),
            )

    def committed(self) -> None:
        self._reported.clear()

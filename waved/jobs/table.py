"""Jobs in memory and in SQLite. Unended jobs are always in memory."""

import sqlite3
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Any, get_args

from waved.core.process_limits import intern_limits
from waved.jobs.model import UNENDED, Entry, Plan
from waved.store.journal import Journal
from waved.store.notes import Notes
from waved_protocol import codec
from waved_protocol.errors import WavedError
from waved_protocol.messages.jobs import Job, Selection, State

ENDED = tuple(state for state in get_args(State) if state not in UNENDED)

_job_decoder = codec.Decoder(Job)
_plan_decoder = codec.Decoder(Plan)


class JobTable:
    def __init__(self, journal: Journal, notes: Notes, highest_on_disk: int) -> None:
        self.live: dict[int, Entry] = {}
        """Unended jobs, and ended ones whose latest change is not committed yet."""
        self.changed: dict[int, Entry] = {}
        self.on_commit: list[Callable[[Entry], None]] = []
        self._journal = journal
        self._notes = notes
        self._new_keys: dict[str, Entry] = {}
        self._fresh_key: str | None = None
        self._removed: set[int] = set()
        """Their rows are still there, for as long as commits fail."""
        db = journal.db
        self.counts: Counter[str] = Counter(dict.fromkeys(get_args(State), 0))
        self.stored_bytes = 0
        for state, count, size in db.execute(
            "SELECT state, count(*), sum(bytes) FROM jobs GROUP BY state"
        ):
            self.counts[state] = count
            self.stored_bytes += size
        (highest,) = db.execute("SELECT max(id) FROM jobs").fetchone()
        self.last_id: int = max(highest or 0, highest_on_disk, notes.get("jobs:last_id", int, 0))
        if self.last_id > (highest or 0):
            notes.set("jobs:last_id", self.last_id)
        for entry in self._read("state IN ('queued', 'running') ORDER BY id", ()):
            entry.plan.limits = intern_limits(entry.plan.limits)
            self.live[entry.job.id] = entry
        journal.writers.append(self)

    def find(self, job: int) -> Entry | None:
        """An ended job is read anew each time: to change one, `save` it in the same turn."""
        if job in self._removed:
            return None
        return self.live.get(job) or next(self._read("id = ?", (job,)), None)

    def get(self, job: int) -> Entry:
        if entry := self.find(job):
            return entry
        gone = "; it has been removed" if 0 < job <= self.last_id else ""
        raise WavedError("not_found", f"there is no job {job}{gone}")

    def latest_retry(self, entry: Entry) -> Entry:
        while later := self.find(entry.job.retried_as or 0):
            entry = later
        return entry

    def with_key(self, key: str) -> Entry | None:
        entry = self._new_keys.get(key)
        # A submission asks at each of its steps, and nearly every key is fresh.
        if entry is None and key != self._fresh_key:
            entry = next(self._read("key = ?", (key,)), None)
        self._fresh_key = None if entry else key
        return entry

    def add(self, entry: Entry) -> None:
        if entry.job.key:
            self._new_keys[entry.job.key], self._fresh_key = entry, None
        self.save(entry)

    def save(self, entry: Entry) -> None:
        """Write the entry as it stands at the end of this turn."""
        self.live[entry.job.id] = self.changed[entry.job.id] = entry
        self._journal.touch()

    def withdraw(self, entry: Entry) -> None:
        """Forget a job that was never committed."""
        del self.live[entry.job.id], self.changed[entry.job.id]
        self._new_keys.pop(entry.job.key or "", None)

    def remove(self, entry: Entry) -> None:
        """If its end is not committed yet, that commit still counts it and wakes its waiters."""
        self._count(entry, -1)
        self._removed.add(entry.job.id)
        self._journal.execute("DELETE FROM jobs WHERE id = ?", (entry.job.id,))
        self._notes.set("jobs:last_id", self.last_id)

    def records(
        self, selection: Selection[Any], states: Sequence[str], limit: int = -1
    ) -> list[tuple[int, bytes]]:
        """The ids and JSON of the newest committed jobs that match, newest first."""
        states = [state for state in states if not selection.states or state in selection.states]
        conditions, parameters = ["TRUE"], list[object]()
        for column, value in (("label", selection.label), ("queue", selection.queue)):
            if value is not None:
                conditions.append(f"{column} = ?")
                parameters.append(value)
        if selection.jobs:
            conditions.append("id IN (SELECT value FROM json_each(?))")
            parameters.append(codec.encode(selection.jobs).decode())
        # `+` keeps SQLite off the index of states, which would make it sort all that match.
        few = len(states) == 1 or set(states) <= set(UNENDED)
        column = "state" if few and not selection.jobs and selection.label is None else "+state"
        return self._journal.db.execute(
            f"SELECT id, record FROM jobs WHERE {' AND '.join(conditions)} "
            f"AND {column} IN ({','.join('?' * len(states))}) ORDER BY id DESC LIMIT ?",
            (*parameters, *states, limit),
        ).fetchall()

    def select(self, selection: Selection[Any]) -> list[Entry]:
        """The committed jobs that match, oldest first."""
        rows = self.records(selection, get_args(State))
        return [entry for job, _ in reversed(rows) if (entry := self.find(job))]

    def ended_after(self, last: Job | None, limit: int) -> list[Entry]:
        """In the order in which they ended."""
        position = (last.finished_at, last.id) if last else (0, 0)
        later = "finished_at NOT NULL AND (finished_at, id) > (?, ?) ORDER BY finished_at, id"
        return list(self._read(f"{later} LIMIT ?", (*position, limit)))

    def write(self, db: sqlite3.Connection) -> None:
        for entry in self.changed.values():
            job = entry.job
            if job.id in self._removed:
                continue
            row = (job.state, job.finished_at, entry.plan.stored_bytes)
            blobs = (codec.encode(job), codec.encode(entry.plan), job.id)
            if entry.stored is None:
                db.execute(
                    "INSERT INTO jobs (queue, label, key, state, finished_at, bytes, record, plan,"
                    " id, session, parent) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                    (job.queue, job.label, job.key, *row, *blobs, entry.session, job.parent),
                )
            else:
                db.execute(
                    "UPDATE jobs SET state = ?, finished_at = ?, bytes = ?, record = ?, plan = ?"
                    " WHERE id = ?",
                    row + blobs,
                )

    def committed(self) -> None:
        changed, self.changed = self.changed, {}
        removed, self._removed = self._removed, set()
        self._new_keys.clear()
        for job, entry in changed.items():
            if job not in removed:
                self._count(entry, -1)
                entry.stored, entry.session = (entry.job.state, entry.plan.stored_bytes), None
                self._count(entry, 1)
            if entry.ended:
                del self.live[job]
            for callback in self.on_commit:
                callback(entry)

    def _count(self, entry: Entry, sign: int) -> None:
        if entry.stored:
            self.counts[entry.stored[0]] += sign
            self.stored_bytes += sign * entry.stored[1]

    def _read(self, condition: str, parameters: Sequence[object]) -> Iterator[Entry]:
        query = f"SELECT id, record, plan FROM jobs WHERE {condition}"
        for job, record, plan in self._journal.db.execute(query, parameters).fetchall():
            if job in self._removed:
                continue
            entry = self.live.get(job)
            if entry is None:
                entry = Entry(_job_decoder.decode(record), _plan_decoder.decode(plan))
                entry.stored = (entry.job.state, entry.plan.stored_bytes)
            yield entry

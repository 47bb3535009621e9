"""Removes ended jobs, on request and by age, number and size, but never one that is needed."""

import asyncio
from collections import Counter
from collections.abc import Sequence

import structlog

from waved.bus.bus import Bus
from waved.core.clock import now_ms
from waved.core.tasks import spawn
from waved.daemon.peer import Peer
from waved.jobs.jobs import Jobs
from waved.jobs.model import Entry
from waved.jobs.table import ENDED
from waved.store.notes import Notes
from waved_protocol.messages.jobs import Cleaned

log = structlog.get_logger()

BATCH = 200
REMOVING = "jobs:removing"
"""Jobs whose rows are gone and whose files may not be, should the daemon die in between."""
# Jobs that are needed can keep the store over its limits, and must not be checked without pause.
REST_SECONDS = 1.0


class Retention:
    def __init__(self, jobs: Jobs, bus: Bus, notes: Notes) -> None:
        self._notes = notes
        self._jobs = jobs
        self._bus = bus
        self._readers: Counter[int] = Counter()
        self._wanted = False
        self._sweeper: asyncio.Task[None] | None = None
        self._removing = asyncio.Lock()
        jobs.table.on_commit.append(self._committed)

    def keep_for(self, peer: Peer, job: int) -> None:
        """Keep the job that a client last asked to read, until it asks for another or leaves."""
        if "reading" not in peer.memo:
            peer.on_close.append(lambda: self._let_go(peer))
        self._let_go(peer)
        peer.memo["reading"] = job
        self._readers[job] += 1

    def _let_go(self, peer: Peer) -> None:
        if job := peer.memo.get("reading"):
            self._readers -= Counter([job])

    async def remove(self, jobs: Sequence[int], force: bool, asker: Peer | None = None) -> Cleaned:
        cleaned = Cleaned([], {})
        if asker and "reading" in asker.memo:
            self._let_go(asker)
            asker.memo["reading"] = None
        for start in range(0, len(jobs), BATCH):
            async with self._removing:
                await self._remove_batch(jobs[start : start + BATCH], force, cleaned)
        return cleaned

    async def _remove_batch(self, batch: Sequence[int], force: bool, cleaned: Cleaned) -> None:
        jobs, released = self._jobs, []
        for entry in filter(None, map(jobs.table.find, batch)):
            reason = self._needed(entry, force)
            for hooks in jobs.hooks:
                reason = reason or await hooks.release(entry, force)
            if reason:
                cleaned.kept[entry.job.id] = reason
            else:
                released.append(entry.job.id)
        removed = []
        # Asked again, since a job may have come to depend on one of these meanwhile.
        for entry in filter(None, map(jobs.table.find, released)):
            if reason := self._needed(entry, force):
                cleaned.kept[entry.job.id] = reason
                continue
            for hooks in jobs.hooks:
                hooks.removed(entry)
            jobs.table.remove(entry)
            removed.append(entry.job.id)
        if removed:
            cleaned.removed += removed
            self._bus.emit("jobs_removed", jobs=removed)
            self._notes.set(REMOVING, self._notes.get(REMOVING, list[int], []) + removed)
            jobs.journal.flush()
            # Even if that commit failed: on a full disk, this is what makes room for it.
            await self._remove_files()

    async def _remove_files(self) -> None:
        jobs = self._jobs
        if removed := self._notes.get(REMOVING, list[int], list[int]()):
            try:
                await asyncio.to_thread(jobs.files.remove, removed)
            except OSError as error:
                log.warning("files_not_removed", error=str(error))
                return
            jobs.files.prune(removed, in_use=[*jobs.table.live, jobs.table.last_id])
            self._notes.delete(REMOVING)

    def _needed(self, entry: Entry, force: bool) -> str | None:
        jobs, job = self._jobs, entry.job
        if not entry.ended:
            return f"it is {job.state}; cancel it first"
        if waiting := jobs.dependents.get(job.id) or jobs.below.get(job.id):
            return f"job {min(waiting)} still needs it"
        if not force and job.parent in jobs.table.live:
            return f"job {job.parent}, which submitted it, has not ended"
        if not force and job.id in self._readers:
            return "a client is reading its output"
        return next(filter(None, (hooks.needs(entry, force) for hooks in jobs.hooks)), None)

    def _committed(self, entry: Entry) -> None:
        if entry.ended and self._jobs.scheduling and self._excess() != (0, 0):
            self.sweep()

    def _excess(self) -> tuple[int, int]:
        table, limits = self._jobs.table, self._jobs.config
        count = sum(table.counts[state] for state in ENDED)
        return max(0, count - limits.keep_count), max(0, table.stored_bytes - limits.keep_size)

    def sweep(self) -> None:
        self._wanted = True
        if self._sweeper is None or self._sweeper.done():
            self._sweeper = spawn(self._sweep())

    def stop(self) -> None:
        self._wanted = False
        if self._sweeper:
            self._sweeper.cancel()

    async def _sweep(self) -> None:
        while self._wanted:
            self._wanted = False
            async with self._removing:
                await self._remove_files()
            await self._sweep_once()
            await asyncio.sleep(REST_SECONDS)

    async def _sweep_once(self) -> None:
        jobs, last = self._jobs, None
        oldest = now_ms() - jobs.config.keep_for * 1000
        while entries := jobs.table.ended_after(last, BATCH):
            count, size = self._excess()
            doomed, before = [], last
            for entry in entries:
                expired = (entry.job.finished_at or 0) < oldest
                if not expired and count <= 0 and size <= 0:
                    break
                last = entry.job
                spared = any(hooks.outlasts_retention(entry) for hooks in jobs.hooks)
                if not spared and (expired or count > 0 or entry.plan.stored_bytes):
                    doomed.append(entry.job.id)
                    count, size = count - 1, size - entry.plan.stored_bytes
            if last is before:
                return
            await self.remove(doomed, force=False)
            await asyncio.sleep(0)

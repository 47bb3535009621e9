"""Follows a worktree job from its admission to its removal."""

from __future__ import annotations

import copy
import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import msgspec

from waved.core.environment import job_environment
from waved.core.tasks import spawn
from waved.jobs.hooks import JobHooks
from waved.jobs.model import Entry
from waved.worktrees.driver import ORDER_KEY, Order
from waved.worktrees.git import Checkout
from waved.worktrees.inspection import JobWork
from waved.worktrees.planning import source_of
from waved.worktrees.threads import off_loop
from waved.worktrees.work import BRANCH_PREFIX
from waved_protocol.errors import WavedError
from waved_protocol.messages.worktree_record import Worktree

if TYPE_CHECKING:
    from waved.daemon.daemon import Daemon


SEED_KEY = "worktree"
"""In the payload of a job that wants a worktree. A copy of another job's continues that one's."""


def worktree_of(entry: Entry) -> Worktree | None:
    return entry.job.delegation.worktree if entry.job.delegation else None


class Lifecycle(JobHooks):
    def __init__(self, daemon: Daemon) -> None:
        self.folder = os.path.realpath(daemon.state_dir / "worktrees")
        self._daemon = daemon
        self._jobs = daemon.jobs
        self._being_removed: str | None = None

    def retrying(self, old: Entry, new: Entry) -> None:
        if worktree_of(old) and old.job.state == "succeeded":
            new.plan.payload[SEED_KEY] = {}

    def admit(self, entry: Entry) -> None:
        job, payload = entry.job, entry.plan.payload
        if SEED_KEY not in payload or not job.delegation:
            return
        seed = dict(payload[SEED_KEY])
        if "name" in seed:
            seed.pop("snapshot", None)
        else:
            # Numbers alone would clash between daemons, or after the state folder was reset.
            seed["name"] = f"{job.id}-{os.urandom(2).hex()}"
            seed["source"] = source_of(job.cwd)
            seed["subfolder"] = os.path.relpath(os.path.realpath(job.cwd), seed["source"])
        payload[SEED_KEY] = seed
        job.delegation.worktree = Worktree(
            branch=BRANCH_PREFIX + seed["name"],
            path=os.path.join(self.folder, seed["name"]),
            source=seed["source"],
        )

    def hold(self, entry: Entry) -> str | None:
        if self._being_removed and self._uses(entry, self._being_removed):
            return "its worktree is being cleaned"
        return None

    def dispatching(self, entry: Entry) -> None:
        payload, record = entry.plan.payload, worktree_of(entry)
        order = Order(worktree=record, title=entry.job.title)
        for seen in filter(None, map(self._jobs.table.find, payload.get("sees", ()))):
            if (theirs := worktree_of(seen)) and theirs.repository:
                order.sees.append((seen.job.id, theirs))
        if record:
            order.subfolder = payload[SEED_KEY]["subfolder"]
            order.snapshot = payload[SEED_KEY].get("snapshot")
            order.setup = self._daemon.config.sections["worktrees"].setup_for(self._origin(entry))
        payload.pop(ORDER_KEY, None)
        if record or order.sees:
            payload[ORDER_KEY] = msgspec.to_builtins(order)

    def _origin(self, entry: Entry) -> str:
        """The user's own checkout, for a job that was submitted from another job's worktree too."""
        lineage = filter(None, map(self._jobs.table.find, [entry.job.id, *entry.plan.ancestors]))
        sources = [record.source for record in map(worktree_of, lineage) if record]
        return next((it for it in sources if os.path.dirname(it) != self.folder), sources[0])

    def reported(self, entry: Entry, report: dict[str, Any]) -> None:
        if "worktree" in report and entry.job.delegation:
            record = msgspec.convert(report["worktree"], Worktree)
            if record != entry.job.delegation.worktree:
                entry.job.delegation.worktree = record
                self._jobs.table.save(entry)

    def attempt_ended(self, entry: Entry, report: dict[str, Any]) -> None:
        self.reported(entry, report)

    def finished(self, entry: Entry) -> None:
        record = worktree_of(entry)
        if record and record.repository and entry.job.state != "succeeded":
            spawn(self._collect(entry))

    async def _collect(self, entry: Entry) -> None:
        """Commit what a driver that was killed left behind. Whoever asks later hears of errors."""
        with suppress(WavedError):
            await self.inspect(entry, JobWork.look)

    async def inspect[T](
        self,
        entry: Entry,
        action: Callable[[JobWork], T],
        env: Mapping[str, str] | None = None,
        umask: int = 0o022,
    ) -> T:
        """Act on a job's work in a thread, and store what that finds out about it."""
        job, record = entry.job, worktree_of(entry)
        if record is None:
            raise WavedError(
                "bad_request",
                f"job {job.id} has no worktree: whatever it changed is in {job.cwd} already",
            )
        work = JobWork(
            job=job.id,
            title=job.title,
            ended=entry.ended,
            record=copy.copy(record),
            source=Checkout(record.source, job_environment(env, {}), umask),
        )
        result = await off_loop(lambda: action(work))
        if work.ended and work.record != record and (now := self._jobs.table.find(job.id)):
            assert now.job.delegation
            now.job.delegation.worktree = work.record
            self._jobs.table.save(now)
        return result

    def outlasts_retention(self, entry: Entry) -> bool:
        record = worktree_of(entry)
        return bool(record and record.files and not record.applied)

    async def release(self, entry: Entry, force: bool) -> str | None:
        record = worktree_of(entry)
        if not record or not record.repository:
            return None
        for other in self._jobs.table.live.values():
            if not other.ended and self._uses(other, record.path):
                return f"job {other.job.id} uses its worktree"
        self._being_removed = record.path
        try:
            return await self.inspect(entry, lambda work: work.release(force))
        except WavedError as error:
            return error.message
        finally:
            self._being_removed = None
            self._jobs.reconsider()

    @staticmethod
    def _uses(entry: Entry, path: str) -> bool:
        record = worktree_of(entry)
        return (record and record.path) == path or f"{entry.job.cwd}/".startswith(f"{path}/")

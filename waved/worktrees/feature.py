"""The requests that show the work of jobs and bring it back."""

from __future__ import annotations

import asyncio
import os
from collections.abc import Mapping
from itertools import islice
from typing import TYPE_CHECKING, Any, ClassVar, get_args

from waved.core.tasks import spawn
from waved.daemon.feature import Feature, handles
from waved.daemon.peer import Peer
from waved.delegation.answers import read_answer
from waved.delegation.service import Delegations
from waved.jobs.admission import plain_name
from waved.jobs.model import Entry
from waved.worktrees.backups import create_backup_path, remove_old_backups
from waved.worktrees.inspection import JobWork
from waved.worktrees.lifecycle import Lifecycle, worktree_of
from waved.worktrees.settings import WorktreeSettings
from waved.worktrees.threads import off_loop
from waved.worktrees.turns import Turns
from waved_protocol.errors import WavedError
from waved_protocol.messages.jobs import State
from waved_protocol.messages.worktrees import Applied, Apply, Batch, Changes, Diff, Review, Reviewed
from waved_protocol.text import printable

if TYPE_CHECKING:
    from waved.daemon.daemon import Daemon


class Worktrees(Feature):
    name = "worktrees"
    sections: ClassVar[dict[str, Any]] = {"worktrees": WorktreeSettings}

    def __init__(self, daemon: Daemon) -> None:
        super().__init__(daemon)
        self._jobs = daemon.jobs
        self._backup_root = str(daemon.state_dir / "backups")
        self._lifecycle = Lifecycle(daemon)
        daemon.jobs.hooks += [self._lifecycle, Turns(daemon.jobs, self._lifecycle.folder)]

    async def start(self) -> None:
        self.tidy()

    def tidy(self) -> None:
        if os.path.isdir(self._backup_root):
            max_age_seconds = self._jobs.config.keep_for
            spawn(off_loop(lambda: remove_old_backups(self._backup_root, max_age_seconds)))

    @handles(Diff)
    async def diff(self, request: Diff, peer: Peer) -> Changes:
        entry, limit = self._jobs.table.get(request.job), request.patch_limit
        return await self._lifecycle.inspect(entry, lambda work: work.diff(limit), request.env)

    @handles(Apply)
    async def apply_for_client(self, request: Apply, peer: Peer) -> Applied:
        self.daemon.feature(Delegations).refuse_reader(peer, "it cannot apply")
        return await self._apply(request)

    async def apply(self, job: int, env: Mapping[str, str], umask: int) -> Applied:
        return await self._apply(Apply(job=job, env=dict(env), umask=umask))

    async def _apply(self, request: Apply) -> Applied:
        entry = self._jobs.table.get(request.job)
        backup_directory = create_backup_path(self._backup_root, request.job)
        applied = await self._lifecycle.inspect(
            entry, lambda work: work.apply(request, backup_directory), request.env, request.umask
        )
        self.daemon.bus.emit(
            "job_applied",
            job=applied.job,
            branch=applied.branch,
            into=printable(applied.into),
            outcome=applied.outcome,
            files=len(applied.files),
        )
        return applied

    @handles(Review)
    async def review(self, request: Review, peer: Peer) -> Batch:
        table = self._jobs.table
        self.daemon.journal.flush()
        plain_name("label", request.label or "")
        plain_name("queue", request.queue or "")
        for job in request.jobs:
            table.get(job)
        selected = request.jobs or request.label or request.queue
        matching = (
            table.get(job)
            for job, record in table.records(request, get_args(State))
            if selected or b'"delegation":{' in record
        )
        entries = list(islice(matching, request.limit + 1))
        newest = reversed(entries[: request.limit])
        reviews = await asyncio.gather(*(self._review(entry, request) for entry in newest))
        costs = [review.job.cost for review in reviews if review.job.cost is not None]
        return Batch(
            jobs=reviews, cost=sum(costs) if costs else None, more=len(entries) > request.limit
        )

    async def _review(self, entry: Entry, request: Review) -> Reviewed:
        job, limit = entry.job, request.answer_limit
        answer = read_answer(self._jobs, entry, limit)
        review = Reviewed(job=job, answer=answer, answer_cut=job.stdout_bytes > limit)
        if (record := worktree_of(entry)) and record.repository:
            try:
                _, review.files = await self._lifecycle.inspect(entry, JobWork.look, request.env)
            except WavedError as error:
                review.problem = error.message
        review.job = self._jobs.summary(self._jobs.table.find(job.id) or entry)
        return review


FEATURE = Worktrees

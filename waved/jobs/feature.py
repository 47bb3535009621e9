"""The requests that queue and manage jobs."""

from __future__ import annotations

import asyncio
import copy
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any

from msgspec import Raw

from waved.daemon.feature import Feature, Provisional, handles
from waved.daemon.peer import Peer
from waved.jobs.admission import as_bytes, plain_name
from waved.jobs.caller import CallerProcess, get_session_mark, inspect_caller
from waved.jobs.inputs import Inputs
from waved.jobs.jobs import Jobs
from waved.jobs.model import UNENDED, Entry
from waved.jobs.retention import Retention
from waved.jobs.retry import prepare_retry
from waved.jobs.table import ENDED
from waved.jobs.wait_scope import WaitScopes
from waved.terminals.base import Caller
from waved.terminals.registry import Destination
from waved_protocol.errors import WavedError
from waved_protocol.messages.base import Done
from waved_protocol.messages.jobs import (
    Cancel,
    CancelMany,
    Chunk,
    Clean,
    Cleaned,
    InputState,
    Job,
    JobList,
    ListJobs,
    MarkReported,
    Output,
    OutputState,
    Retry,
    Scope,
    Selection,
    SetQueue,
    Show,
    Stdin,
    Submit,
    Wait,
    WaitScope,
    Watch,
)

if TYPE_CHECKING:
    from waved.daemon.daemon import Daemon


def acknowledge(jobs: Jobs, entry: Entry) -> Provisional:
    """Accept a prepared job, as the answer to the request that asked for it."""
    jobs.accept(entry)
    record = copy.copy(entry.job)
    return Provisional(lambda: record, lambda: jobs.withdraw(entry))


def acknowledge_again(jobs: Jobs, key: str | None) -> Provisional | None:
    """The answer to a request whose key has been seen before."""
    if first := jobs.admission.repeated(key):
        return Provisional(lambda: jobs.record(first), None if first.stored else lambda: None)
    return None


class JobRequests(Feature):
    name = "jobs"

    def __init__(self, daemon: Daemon) -> None:
        super().__init__(daemon)
        self._jobs = daemon.jobs
        self._inputs = Inputs(daemon.jobs, daemon.state_dir)
        self._retention = Retention(daemon.jobs, daemon.bus, daemon.notes)
        self._wait_scopes = WaitScopes(daemon.journal)

    async def start(self) -> None:
        asyncio.get_running_loop().call_soon(self.tidy)

    async def stop(self) -> None:
        self._retention.stop()
        self._wait_scopes.schedule_commit()

    def reload(self) -> None:
        self.tidy()

    def tidy(self) -> None:
        self._retention.sweep()

    @handles(Submit)
    async def submit(self, request: Submit, peer: Peer) -> Provisional:
        given = (request.stdin is not None) + bool(request.stdin_file) + request.stdin_stream
        if given > 1 or (given and request.tty):
            raise WavedError("bad_request", "give one of stdin, stdin_file, stdin_stream and tty")
        if again := acknowledge_again(self._jobs, request.key):
            return again
        parent, process = self._jobs.admission.parent_of(peer), inspect_caller(peer.pid)
        caller = Caller(peer.pid, request.env or {})
        destination = await self.daemon.terminals.destination(
            caller, request, parent.job if parent else None
        )
        queue = partial(self._queue, request, peer, process, parent, destination)
        if request.stdin_file:
            async with self._inputs.staged(request.stdin_file) as staged:
                return queue(staged)
        if request.stdin_stream:
            return queue(b"")
        return queue(None if request.stdin is None else as_bytes("stdin", request.stdin))

    def _queue(
        self,
        request: Submit,
        peer: Peer,
        process: CallerProcess,
        parent: Entry | None,
        destination: Destination,
        stdin: bytes | str | None,
    ) -> Provisional:
        jobs = self._jobs
        if again := acknowledge_again(jobs, request.key):
            return again
        entry = jobs.admission.prepare(
            request, request.argv, destination=destination, parent=parent, caller=process
        )
        if stdin is not None:
            jobs.admission.give_input(entry, stdin)
        if request.stdin_stream:
            entry.plan.stdin = "streaming"
            self._inputs.attach(entry, peer)
        return acknowledge(jobs, entry)

    @handles(Retry)
    async def retry(self, request: Retry, peer: Peer) -> Provisional:
        jobs, session = self._jobs, get_session_mark(peer.pid)
        await self.daemon.terminals.around(Caller(peer.pid, request.env or {}))
        if again := acknowledge_again(jobs, request.key):
            return again
        old = jobs.table.get(request.job)
        entry = prepare_retry(jobs, old, request, jobs.admission.parent_of(peer), session)
        earlier, old.job.retried_as = old.job.retried_as, entry.job.id
        jobs.table.save(old)

        def withdraw() -> None:
            old.job.retried_as = earlier
            jobs.withdraw(entry)

        return Provisional(acknowledge(jobs, entry).result, withdraw)

    @handles(Show, writes=False)
    def show(self, request: Show, peer: Peer) -> Job:
        self.daemon.journal.flush()
        return self._jobs.record(self._jobs.table.get(request.job))

    @handles(Wait, writes=False)
    def wait(self, request: Wait, peer: Peer) -> Job | asyncio.Future[Job]:
        jobs, entry = self._jobs, self._jobs.table.get(request.job)

        def report_result() -> Job:
            if request.report and entry.ended:
                self._wait_scopes.mark_reported([entry.job.id])
            return jobs.record(entry)

        return jobs.waiters.when(entry, lambda: entry.ended, report_result, request.timeout)

    @handles(WaitScope, writes=False)
    def get_wait_scope(self, request: WaitScope, peer: Peer) -> Scope:
        table, scopes = self._jobs.table, self._wait_scopes
        self.daemon.journal.flush()
        if request.last_id is not None:
            covered = scopes.list_added(peer.pid, request.jobs, request.last_id)
        else:
            covered = scopes.list_unreported(peer.pid)
            covered.update(job for job, entry in table.live.items() if not entry.ended)
            # A job that waits for itself, or for a job that waits for it, would never end.
            if own := self._jobs.admission.parent_of(peer):
                covered -= {own.job.id, *own.plan.ancestors}
        return Scope(sorted(covered), table.last_id)

    @handles(MarkReported, writes=False)
    def mark_reported(self, request: MarkReported, peer: Peer) -> Done:
        scopes, jobs = self._wait_scopes, set(request.jobs)
        if request.own_session:
            self.daemon.journal.flush()
            jobs &= scopes.list_unreported(peer.pid)
        scopes.mark_reported(jobs)
        scopes.schedule_commit()
        return Done()

    @handles(Cancel, writes=False)
    def cancel(self, request: Cancel, peer: Peer) -> Job | asyncio.Future[Job]:
        entry = self._jobs.table.get(request.job)
        self._jobs.cancel(entry)
        return self._when_ended(entry)

    @handles(CancelMany, writes=False)
    async def cancel_many(self, request: CancelMany, peer: Peer) -> JobList:
        jobs = self._jobs
        entries = [jobs.table.get(job) for job in request.jobs]
        # Dependents first, or they would count as skipped.
        for entry in sorted(entries, key=lambda entry: -entry.job.id):
            jobs.cancel(entry)
        endings = [self._when_ended(entry) for entry in entries]
        return JobList([end if isinstance(end, Job) else await end for end in endings], False)

    def _when_ended(self, entry: Entry) -> Job | asyncio.Future[Job]:
        jobs = self._jobs
        return jobs.waiters.when(entry, lambda: entry.ended, lambda: jobs.record(entry))

    @handles(ListJobs, writes=False)
    def list_jobs(self, request: ListJobs, peer: Peer) -> dict[str, object]:
        jobs, limit = self._jobs, request.limit
        self._check_selection(request)
        rows, more = [], False
        for states in (UNENDED, ENDED):
            newest = jobs.table.records(request, states, -1 if limit is None else limit + 1)
            more |= limit is not None and len(newest) > limit
            rows += newest[:limit]
        records = [
            jobs.summary(live) if (live := jobs.table.live.get(job)) else Raw(record)
            for job, record in sorted(rows)
        ]
        return {"jobs": records, "more": more}

    @handles(Clean, writes=False)
    async def clean(self, request: Clean, peer: Peer) -> Cleaned:
        self._check_selection(request)
        rows = self._jobs.table.records(request, ENDED + UNENDED if request.jobs else ENDED)
        return await self._retention.remove(sorted(job for job, _ in rows), request.force, peer)

    def _check_selection(self, selection: Selection[Any]) -> None:
        self.daemon.journal.flush()
        plain_name("label", selection.label or "")
        plain_name("queue", selection.queue or "")
        for job in selection.jobs:
            self._jobs.table.get(job)

    @handles(Watch, writes=False)
    def watch(self, request: Watch, peer: Peer) -> OutputState | asyncio.Future[OutputState]:
        jobs = self._jobs
        entry = jobs.table.get(request.job)
        job, attempt = entry.job, request.attempt or max(1, entry.job.attempt)
        self._retention.keep_for(peer, job.id)

        def has_news() -> bool:
            grown = job.stdout_bytes > request.stdout_seen or job.stderr_bytes > request.stderr_seen
            over = entry.ended or job.attempt > attempt
            return over or (grown and job.attempt == attempt)

        def state() -> OutputState:
            paths = (jobs.files.output(job.id, attempt, stream) for stream in ("stdout", "stderr"))
            return OutputState(jobs.record(entry), attempt, *paths)

        return jobs.waiters.when(entry, has_news, state) if request.block else state()

    @handles(Output, writes=False)
    def output(self, request: Output, peer: Peer) -> Chunk:
        job = self._jobs.table.get(request.job).job
        self._retention.keep_for(peer, job.id)
        attempt = request.attempt or job.attempt
        path = self._jobs.files.output(job.id, attempt, request.stream)
        with suppress(FileNotFoundError), open(path, "rb") as file:
            size = file.seek(0, 2)
            file.seek(min(size, request.offset))
            return Chunk(file.read(min(request.limit, size - file.tell())), size, attempt)
        if attempt == job.attempt and getattr(job, f"{request.stream}_bytes"):
            raise WavedError("not_found", f"{path}: the job's output is gone")
        return Chunk(b"", 0, attempt)

    @handles(Stdin, writes=False)
    async def stdin(self, request: Stdin, peer: Peer) -> InputState:
        jobs = self._jobs
        is_open = await self._inputs.append(jobs.table.get(request.job), request, peer)
        return InputState(is_open, jobs.files.stdin(request.job), int(jobs.config.max_input))

    @handles(SetQueue)
    def set_queue(self, request: SetQueue, peer: Peer) -> Done:
        plain_name("queue", request.queue or "")
        self._jobs.queues.change(request.queue, request.paused, request.slots)
        self.daemon.journal.touch()
        return Done()


FEATURE = JobRequests

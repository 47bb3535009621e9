"""A job's way from accepted to ended.

    queued ──► running ──► succeeded, failed, timed_out, cancelled, lost
      │ ▲─────────┘ (a retry, or a runner that never started it)
      └──► cancelled, skipped, failed (no runner could be had)

A queued job waits for its dependencies, then for its time, then for a slot, then for a runner.
"""

import asyncio
from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import structlog
from msgspec.structs import replace

from waved.bus.bus import Bus
from waved.core.clock import get_remaining_seconds, now_ms
from waved.core.scheduler import Scheduler
from waved.jobs.admission import Admission
from waved.jobs.attempts import Attempts
from waved.jobs.hooks import JobHooks
from waved.jobs.model import Entry
from waved.jobs.queues import Queues
from waved.jobs.runners.launcher import find_installation_error
from waved.jobs.runners.pool import Pool
from waved.jobs.settings import JobsConfig, QueueConfig
from waved.jobs.table import JobTable
from waved.jobs.waiters import Waiters
from waved.runner.marker import MARKERS, find_highest_job
from waved.runner.messages import Outcome, Stop
from waved.store.environments import Environments
from waved.store.job_files import JobFiles
from waved.store.journal import Journal
from waved.store.notes import Notes
from waved.terminals.registry import Terminals
from waved_protocol.errors import WavedError
from waved_protocol.messages.jobs import Job, State
from waved_protocol.text import printable

log = structlog.get_logger()

MAX_RETRY_DELAY = 300
# Timers stand still during suspend, and delays count that time.
MAX_TIMER_SECONDS = 30


class Jobs:
    def __init__(
        self,
        state_dir: Path,
        socket_path: str,
        journal: Journal,
        notes: Notes,
        bus: Bus,
        environments: Environments,
        terminals: Terminals,
    ) -> None:
        self.config = JobsConfig()
        self.hooks: list[JobHooks] = []
        self.journal = journal
        self.environments = environments
        self.files = JobFiles(state_dir / "jobs")
        # After the database was removed, a job that is still running may have only a marker.
        highest_on_disk = max(self.files.highest_id(), find_highest_job(state_dir / MARKERS))
        self.table = JobTable(journal, notes, highest_on_disk)
        self.queues = Queues(notes, bus)
        self.waiters = Waiters(self.table)
        self.admission = Admission(self)
        self.attempts = Attempts(self, terminals, state_dir, socket_path)
        self.runners = Pool(state_dir, notes, terminals, self.attempts)
        self.dependents: defaultdict[int, set[int]] = defaultdict(set)
        """Unended jobs, by each job that they come after."""
        self.below: dict[int, set[int]] = {}
        """Unended jobs, by each of their ancestors."""
        self._bus = bus
        self._scheduler = Scheduler(self.below)
        self._with_slots: dict[int, Entry] = {}
        self._unmet: dict[int, set[int]] = {}
        self._timers: dict[int, asyncio.TimerHandle] = {}
        self._finishing: deque[Entry] = deque()
        self.scheduling = False
        self.installation_error: str | None = None
        self.repair_state: Callable[[], None] = lambda: None
        """Creates removed entries of the state directory again, or raises `WavedError`."""
        journal.before_commit.append(self._before_commit)

    def configure(self, config: JobsConfig, queues: Mapping[str, QueueConfig]) -> None:
        self.config = config
        self.runners.start_timeout = config.start_timeout
        self.queues.configure(queues)
        self.reconsider()

    def recover(self) -> None:
        self.files.remove_stray_inputs(lambda job: self.table.find(job) is not None)
        entries = list(self.table.live.values())
        for entry in entries:
            self.environments.hold(entry.plan.environment)
            self._index(entry)
        running = [entry for entry in entries if entry.job.state == "running"]
        for entry in running:
            self.queues[entry.job.queue].active.add(entry.job.id)
            self._with_slots[entry.job.id] = entry
        self.attempts.recover(running)
        for entry in entries:
            if entry.job.state == "queued":
                self._line_up(entry)

    def start(self) -> None:
        self.scheduling = True
        self.journal.touch()

    def stop(self) -> None:
        """Start no more jobs."""
        self.scheduling = False

    def check_installation(self) -> str | None:
        """Update `installation_error`. While that is set, queued jobs wait."""
        error = find_installation_error()
        if error != self.installation_error:
            log.warning("installation_missing" if error else "installation_restored", error=error)
            self.installation_error = error
            self.journal.touch()
        return error

    def require_installation(self) -> None:
        """Raises `WavedError` if no runner can start."""
        if error := self.check_installation():
            raise WavedError("unavailable", error)

    def active(self) -> list[Entry]:
        """The jobs that hold a slot: running, or about to."""
        return list(self._with_slots.values())

    def running(self) -> Iterator[Entry]:
        return (entry for entry in self._with_slots.values() if entry.job.state == "running")

    def reconsider(self) -> None:
        """Ask the hooks again about the jobs that they hold."""
        self._scheduler.unpark()
        self.journal.touch()

    def summary(self, entry: Entry) -> Job:
        """A copy of the record as `list` shows it."""
        job = entry.job
        if job.state == "queued" and not job.held:
            return replace(job, held=self.installation_error or self.queues.why_waiting(entry))
        return replace(job)

    def record(self, entry: Entry) -> Job:
        """A copy of the record as `show` and `wait` give it."""
        record = self.summary(entry)
        for hooks in self.hooks:
            record = hooks.detail(entry, record)
        return record

    def accept(self, entry: Entry) -> None:
        """Queue what `admission.prepare` made. It commits with the rest of this turn."""
        self.table.add(entry)
        self._index(entry)
        self._count_descendant(entry, 1)
        self.announce("job_queued", entry, cwd=printable(entry.job.cwd))
        self._line_up(entry)

    def withdraw(self, entry: Entry) -> None:
        """Take back a job that was accepted in a commit that failed."""
        runner = self.runners.by_name.get(entry.plan.runner or "")
        if not entry.ended:
            self._unindex(entry)
            self.admission.discard(entry)
        self.table.withdraw(entry)
        self._count_descendant(entry, -1)
        self._bus.withdraw(lambda pending: pending.topic.job == entry.job.id)
        self.waiters.refuse(entry.job.id, WavedError("not_found", "the job could not be stored"))
        if runner and runner.entry is entry:
            self.runners.free(runner)

    def cancel(self, entry: Entry, reason: str = "cancelled on request") -> None:
        """Begin to end a job, and all that it submitted. `waiters` tells when it has ended."""
        self._cancel_below(entry)
        self._cancel_alone(entry, reason)

    def attempt_ended(self, entry: Entry, outcome: Outcome, report: dict[str, Any]) -> None:
        job, plan = entry.job, entry.plan
        entry.outcome = outcome
        job.exit_code, job.signal, job.duration = (
            outcome.exit_code,
            outcome.signal,
            outcome.duration,
        )
        job.stdout_bytes, job.stderr_bytes = outcome.stdout_bytes, outcome.stderr_bytes
        plan.stored_bytes += outcome.stdout_bytes + outcome.stderr_bytes
        requeues = [hooks.attempt_ended(entry, report) for hooks in self.hooks]
        again = next(filter(None, requeues), None)
        repeatable = outcome.ending in ("failed", "timed_out") and not plan.cancel_reason
        job.reason = outcome.reason
        if repeatable and again:
            self.requeue(entry, again.held)
        elif repeatable and plan.failures < job.retries:
            delay = min(MAX_RETRY_DELAY, self.config.retry_delay * 2 ** min(plan.failures, 30))
            plan.failures += 1
            held = f"waiting for retry {plan.failures} of {job.retries}"
            self.requeue(entry, held, delay)
        else:
            self.finish(entry, outcome.ending, outcome.reason, outcome.finished_at)

    def requeue(self, entry: Entry, held: str | None, delay_seconds: float = 0) -> None:
        self._leave_line(entry)
        entry.job.state, entry.job.held = "queued", held
        entry.plan.postpone_start(delay_seconds)
        self.announce("job_requeued", entry, held=held)
        self._await_time(entry)

    def finish(self, entry: Entry, state: State, reason: str | None, at: int | None = None) -> None:
        job = entry.job
        job.state, job.reason, job.held, job.finished_at = state, reason, None, at or now_ms()
        self._unindex(entry)
        self.table.save(entry)
        self._finishing.append(entry)
        if len(self._finishing) > 1:
            return
        # A queue in place of recursion: a chain of dependents can be of any length.
        while self._finishing:
            try:
                self._after_finish(self._finishing[0])
            except Exception:
                log.exception("finishing_failed", job=self._finishing[0].job.id)
            self._finishing.popleft()

    def announce(self, event_type: str, entry: Entry, **fields: object) -> None:
        """Save the job, and emit an event that says enough for a dashboard."""
        job = entry.job
        self.table.save(entry)
        self._bus.emit(
            event_type,
            job=job.id,
            state=job.state,
            exit_code=job.exit_code,
            title=job.title,
            label=job.label,
            queue=job.queue,
            agent=job.agent,
            reason=job.reason and printable(job.reason, 1000),
            duration=job.duration,
            cost=job.cost,
            terminal=job.terminal,
            pane=job.pane,
            attempt=job.attempt,
            parent=job.parent,
            origin=job.origin,
            **fields,
        )

    def _after_finish(self, entry: Entry) -> None:
        job = entry.job
        try:
            for hooks in self.hooks:
                hooks.finished(entry)
        finally:
            self.environments.release(entry.plan.environment)
            self.announce("job_finished", entry, cwd=printable(job.cwd))
            if job.state in ("cancelled", "timed_out"):
                self._cancel_below(entry)
            for waiting in sorted(self.dependents.get(job.id, ())):
                if waiting in self._unmet:
                    self._dependency_ended(self.table.live[waiting], entry)

    def _cancel_below(self, entry: Entry) -> None:
        for hooks in self.hooks:
            hooks.cancelling(entry)
        below = [self.table.live[job] for job in sorted(self.below.get(entry.job.id, ()))]
        for descendant in reversed(below):
            self._cancel_alone(descendant, f"job {entry.job.id}, which it came from, was ended")

    def _cancel_alone(self, entry: Entry, reason: str) -> None:
        if entry.job.state == "queued":
            self.finish(entry, "cancelled", reason)
        elif entry.job.state == "running" and not entry.plan.cancel_reason:
            entry.plan.cancel_reason = reason
            self.table.save(entry)
            stop = Stop(job=entry.job.id, reason=reason)
            # At once as well, since this must work while a full disk keeps commits from passing.
            self.attempts.tell(entry, stop)
            self.journal.after_commit(lambda: self.attempts.tell(entry, stop))

    def _count_descendant(self, entry: Entry, change: int) -> None:
        if entry.plan.ancestors and (root := self.table.find(entry.plan.ancestors[-1])):
            root.plan.descendants += change
            self.table.save(root)

    def _index(self, entry: Entry) -> None:
        self.queues.unended[entry.job.queue] += 1
        for ancestor in entry.plan.ancestors:
            self.below.setdefault(ancestor, set()).add(entry.job.id)
        for dependency in entry.job.after:
            self.dependents[dependency].add(entry.job.id)

    def _unindex(self, entry: Entry) -> None:
        self._leave_line(entry)
        self.queues.job_ended(entry.job.queue)
        for index, keys in ((self.below, entry.plan.ancestors), (self.dependents, entry.job.after)):
            for key in keys:
                index[key].discard(entry.job.id)
                if not index[key]:
                    del index[key]

    def _leave_line(self, entry: Entry) -> None:
        job = entry.job.id
        self._unmet.pop(job, None)
        if timer := self._timers.pop(job, None):
            timer.cancel()
        self._with_slots.pop(job, None)
        self.runners.stop_waiting(entry)
        self._scheduler.remove(job, self.queues[entry.job.queue])

    def _line_up(self, entry: Entry) -> None:
        if not entry.job.after:
            self._await_time(entry)
            return
        self._unmet[entry.job.id] = set(entry.job.after)
        if entry.plan.borrows:
            self._pass_on_borrowing(entry)
        entry.job.held = _after(entry.job.after)
        for dependency in map(self.table.get, entry.job.after):
            if dependency.ended and not entry.ended:
                self._dependency_ended(entry, dependency)

    def _pass_on_borrowing(self, entry: Entry) -> None:
        """A parent that waits for this job also waits for what this job comes after."""
        pending = list(entry.job.after)
        while pending:
            other = self.table.live.get(pending.pop())
            if other and other.job.state == "queued" and not other.plan.borrows:
                other.plan.borrows = True
                self.table.save(other)
                self._scheduler.let_borrow(other.job.id)
                pending += other.job.after

    def _dependency_ended(self, entry: Entry, dependency: Entry) -> None:
        unmet = self._unmet[entry.job.id]
        unmet.discard(dependency.job.id)
        if dependency.job.state != "succeeded":
            ending = dependency.job.state.replace("_", " ")
            self.finish(entry, "skipped", f"job {dependency.job.id} did not succeed: {ending}")
        elif unmet:
            entry.job.held = _after(unmet)
        else:
            del self._unmet[entry.job.id]
            entry.job.held = None
            self._await_time(entry)

    def _await_time(self, entry: Entry) -> None:
        job, plan = entry.job, entry.plan
        left = (
            get_remaining_seconds(plan.not_before, plan.not_before_uptime) if plan.not_before else 0
        )
        if left > 0:
            job.held = job.held or "delayed"
            loop, wait = asyncio.get_running_loop(), min(left + 0.001, MAX_TIMER_SECONDS)
            self._timers[job.id] = loop.call_later(wait, self._await_time, entry)
            return
        self._timers.pop(job.id, None)
        job.held = None
        self._scheduler.add(job.id, self.queues[job.queue], job.priority, plan.borrows)
        self.journal.touch()

    def _is_held(self, job: int) -> bool:
        entry = self.table.live[job]
        reason = next(filter(None, (hooks.hold(entry) for hooks in self.hooks)), None)
        before, entry.job.held = entry.job.held, reason
        if reason and not before:
            self.announce("job_held", entry, held=printable(reason))
        return reason is not None

    def _before_commit(self) -> None:
        # On a full disk a job could store no output, so it keeps its place instead.
        if self.scheduling and not self.journal.problem and not self.installation_error:
            for job in self._scheduler.take(self._is_held):
                self._with_slots[job] = self.table.live[job]
                self.runners.acquire(self.table.live[job])
        # A job that starts now and has one attempt never reads its environment after a reboot.
        for entry in self.table.changed.values():
            if entry.job.state == "queued" or (entry.job.retries and not entry.ended):
                self.environments.sync(entry.plan.environment)


def _after(jobs: list[int] | set[int]) -> str:
    more = f" and {len(jobs) - 1} more" if len(jobs) > 1 else ""
    return f"waiting for job {min(jobs)}{more}"

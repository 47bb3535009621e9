"""A job between its dispatch and its outcome."""

from __future__ import annotations

import asyncio
import errno
import os
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import structlog

from waved.core.clock import get_boot_id, now_ms
from waved.core.files import remove_file
from waved.core.tasks import spawn
from waved.jobs.model import Entry
from waved.jobs.runners.launcher import describe_runner_error
from waved.jobs.runners.model import Runner
from waved.runner import marker
from waved.runner.flood import settle
from waved.runner.messages import Ended, Hello, Input, Outcome, Progress, Run, Stop
from waved.runner.processes import end_survivors
from waved.terminals.base import Placement
from waved.terminals.registry import LOCAL, Terminals
from waved_protocol.errors import WavedError
from waved_protocol.text import printable

if TYPE_CHECKING:
    from waved.jobs.jobs import Jobs

log = structlog.get_logger()

PROGRESS_EVENT_SECONDS = 0.5
MAX_BOUNCES = 10
RECOVER_RETRY_SECONDS = 0.2


class Attempts:
    def __init__(self, jobs: Jobs, terminals: Terminals, state_dir: Path, socket_path: str) -> None:
        self._jobs = jobs
        self._terminals = terminals
        self.socket_path = socket_path
        self._state_dir = state_dir
        self._markers = str(state_dir / marker.MARKERS)
        self._boot_id = get_boot_id()
        self._loop = asyncio.get_running_loop()
        self._announced: dict[int, str | None] = {}
        self._had_markers = os.path.isdir(self._markers)
        self._without_marker: set[str] = set()
        """Attempts whose marker may have been deleted, so that its absence proves nothing."""
        os.makedirs(self._markers, exist_ok=True)

    def recreate_markers(self) -> None:
        """Called when the directory of markers has been removed."""
        self._without_marker = set(map(self._name, self._jobs.running()))
        os.makedirs(self._markers, exist_ok=True)

    def recover(self, running: list[Entry]) -> None:
        runners = self._jobs.runners
        wanted = {self._name(entry) for entry in running}
        if not self._had_markers:
            self._without_marker = wanted
        for name in set(os.listdir(self._markers)) - wanted:
            os.unlink(f"{self._markers}/{name}")
        for entry in running:
            if runner := runners.by_name.get(entry.plan.runner or ""):
                runners.await_with(runner, entry)
            else:
                self._loop.call_soon(self.abandoned, entry)

    def dispatch(self, entry: Entry, runner: Runner) -> None:
        job, plan, jobs = entry.job, entry.plan, self._jobs
        job.state, job.held, job.started_at = "running", None, now_ms()
        job.exit_code = job.signal = job.reason = job.duration = job.progress = None
        job.stdout_bytes = job.stderr_bytes = 0
        job.attempt += 1
        job.pane = str(runner.seat.pane) if runner.seat.pane else None
        plan.runner, plan.boot_id = runner.name, self._boot_id
        for hooks in jobs.hooks:
            hooks.dispatching(entry)
        jobs.announce("job_started", entry)
        jobs.journal.after_commit(lambda: self._send_run(entry, runner))

    def _send_run(self, entry: Entry, runner: Runner) -> None:
        if runner.link is None or runner.entry is not entry:
            return
        job, plan, jobs = entry.job, entry.plan, self._jobs
        # If this fails, the runner reports that it cannot store the output.
        with suppress(OSError):
            jobs.files.prepare(job.id)
        runner.link.send(
            Run(
                job=job.id,
                attempt=job.attempt,
                title=job.title,
                argv=job.argv,
                cwd=job.cwd,
                umask=plan.umask,
                environment_path=jobs.environments.path(plan.environment),
                socket=self.socket_path,
                stem=jobs.files.stem(job.id, job.attempt),
                output_limit=int(jobs.config.max_output),
                kill_grace=float(jobs.config.kill_grace),
                stdin=plan.stdin,
                stdin_path="" if plan.stdin == "none" else jobs.files.stdin(job.id),
                timeout=job.timeout,
                keep=job.keep,
                tty=plan.tty,
                quiet_for=plan.quiet_for,
                state_prefix=f"{self._state_dir}/",
                limits=plan.limits,
                driver=plan.driver,
                payload=plan.payload,
            )
        )

    def tell(self, entry: Entry, message: Stop | Input) -> None:
        """If the runner is away, `resumed` says it when it is back."""
        runner = self._jobs.runners.by_name.get(entry.plan.runner or "")
        if runner and runner.link and runner.entry is entry:
            runner.link.send(message)

    def resumed(self, entry: Entry, runner: Runner, hello: Hello) -> None:
        if hello.running:
            self.progressed(entry, hello.running)
        else:
            self._jobs.journal.after_commit(lambda: self._send_run(entry, runner))
        self._jobs.journal.after_commit(lambda: self._repeat_orders(entry))

    def _repeat_orders(self, entry: Entry) -> None:
        self.tell(entry, Input(job=entry.job.id, state=entry.plan.stdin))
        if entry.plan.cancel_reason:
            self.tell(entry, Stop(job=entry.job.id, reason=entry.plan.cancel_reason))

    def unplaced(self, entry: Entry, error: WavedError) -> None:
        job, plan = entry.job, entry.plan
        terminal = self._terminals.find(job.terminal)
        gone = error.code == "unavailable" or not (terminal and terminal.status().connected)
        if self._jobs.check_installation():
            self._jobs.requeue(entry, None)
        elif job.terminal == LOCAL and error.code in ("timeout", "internal") and entry.bounces < 2:
            entry.bounces += 1
            self._jobs.runners.acquire(entry)
        elif (gone or not plan.terminal_named) and job.terminal != LOCAL and not plan.tty:
            log.warning("job_goes_headless", job=job.id, terminal=job.terminal, why=error.message)
            job.terminal, plan.placement = LOCAL, Placement()
            self._jobs.table.save(entry)
            self._jobs.runners.acquire(entry)
        else:
            self._jobs.finish(entry, "failed", error.message)

    def progressed(self, entry: Entry, progress: Progress) -> None:
        entry.job.stdout_bytes, entry.job.stderr_bytes = (
            progress.stdout_bytes,
            progress.stderr_bytes,
        )
        entry.input_taken = progress.stdin_bytes
        self._take_report(entry, progress.report)
        self._jobs.waiters.wake(entry)

    def _take_report(self, entry: Entry, report: dict[str, Any]) -> None:
        if not report:
            return
        for hooks in self._jobs.hooks:
            hooks.reported(entry, report)
        if line := report.get("progress"):
            entry.job.progress = printable(str(line), 300)
            if entry.job.id not in self._announced:
                self._announce_progress(entry)

    def _announce_progress(self, entry: Entry) -> None:
        job = entry.job
        if self._announced.pop(job.id, None) != job.progress and job.state == "running":
            self._announced[job.id] = job.progress
            self._jobs.announce("job_progress", entry, progress=job.progress)
            self._loop.call_later(PROGRESS_EVENT_SECONDS, self._announce_progress, entry)

    def ended(self, entry: Entry, ended: Ended) -> None:
        self._conclude(entry, ended.outcome, ended.report)

    def declined(self, entry: Entry) -> None:
        self._jobs.journal.refusal(OSError(errno.ENOSPC, os.strerror(errno.ENOSPC)))
        entry.bounces -= 1
        self._take_back(entry)

    def abandoned(self, entry: Entry) -> None:
        """The runner is gone without a word: its marker says what became of the attempt."""
        try:
            found = marker.recover(f"{self._markers}/{self._name(entry)}")
        except OSError as error:
            log.warning("marker_unreadable", job=entry.job.id, error=str(error))
            found = "running"
        # Markers are not synced, so after a power cut a missing one proves nothing.
        rebooted = entry.plan.boot_id != self._boot_id
        if found == "running":
            self._loop.call_later(RECOVER_RETRY_SECONDS, self.abandoned, entry)
        elif found == "unstarted" and not (rebooted or self._name(entry) in self._without_marker):
            self._take_back(entry)
        else:
            record = marker.Record() if found == "unstarted" else found
            if record.outcome:
                self._conclude(entry, record.outcome, record.report)
            else:
                spawn(self._lose(entry, record, rebooted))

    def _take_back(self, entry: Entry) -> None:
        # Before the next dispatch, which may claim a marker of the same name.
        self._drop_marker(entry, at_once=True)
        entry.job.attempt -= 1
        entry.job.started_at = entry.job.pane = None
        entry.bounces += 1
        if entry.plan.cancel_reason:
            self._jobs.finish(entry, "cancelled", entry.plan.cancel_reason)
        elif entry.bounces > MAX_BOUNCES:
            cause = describe_runner_error(self._state_dir)
            reason = f"{entry.bounces} runners exited before they started it: {cause}"
            self._jobs.finish(entry, "failed", reason)
        else:
            self._jobs.requeue(entry, None)

    async def _lose(self, entry: Entry, record: marker.Record, rebooted: bool) -> None:
        job, files = entry.job, self._jobs.files
        outcome = Outcome(ending="lost", reason="its runner vanished")
        try:
            if rebooted:
                outcome.reason = "the machine restarted while it ran"
            else:
                grace = self._jobs.config.kill_grace
                await asyncio.to_thread(
                    end_survivors, self._name(entry), record.pid, record.spawned_at, grace
                )
        except OSError as error:
            log.warning("survivors_not_ended", job=job.id, error=str(error))
            self._loop.call_later(RECOVER_RETRY_SECONDS, self.abandoned, entry)
            return
        outcome.stdout_bytes = settle(files.output(job.id, job.attempt, "stdout"))
        outcome.stderr_bytes = settle(files.output(job.id, job.attempt, "stderr"))
        self._conclude(entry, outcome, record.report)

    def _conclude(self, entry: Entry, outcome: Outcome, report: dict[str, Any]) -> None:
        # A turn later, so that those who wait for the job are answered first.
        self._drop_marker(entry, at_once=False)
        self._take_report(entry, report)
        self._jobs.attempt_ended(entry, outcome, report)

    def _drop_marker(self, entry: Entry, *, at_once: bool) -> None:
        remove = partial(remove_file, f"{self._markers}/{self._name(entry)}")
        self._jobs.table.save(entry)
        self._jobs.journal.after_commit(remove if at_once else lambda: self._loop.call_soon(remove))

    def _name(self, entry: Entry) -> str:
        return marker.attempt_name(entry.plan.runner or "", entry.job.id, entry.job.attempt)

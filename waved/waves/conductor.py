"""Carries out what one wave's machine asks for, one step at a time.

A step records its result, with its events and any job that it queued, before it next awaits. So
each commit holds whole steps, and a daemon that is killed at any point repeats no job.
"""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import structlog
from msgspec.structs import replace

from waved.core.clock import get_remaining_seconds, now_ms
from waved.delegation.service import Delegations
from waved.jobs.caller import CallerProcess
from waved.jobs.jobs import MAX_TIMER_SECONDS
from waved.jobs.model import Entry
from waved.store.journal import RETRY_SECONDS
from waved.waves import actions, outcomes, prompt, requests, survey
from waved.waves.folder import Folder
from waved.waves.machine import Machine
from waved.waves.model import Outcome
from waved.waves.table import Setup, WaveTable
from waved.worktrees.feature import Worktrees
from waved_protocol.errors import WavedError
from waved_protocol.messages.waves import Ending, Wave, WaveTask

if TYPE_CHECKING:
    from waved.daemon.daemon import Daemon

log = structlog.get_logger()


class Conductor:
    def __init__(
        self,
        daemon: Daemon,
        table: WaveTable,
        machine: Machine,
        setup: Setup,
        folder: Folder,
        explicit_variables: dict[str, str],
    ) -> None:
        self.machine = machine
        self.wave = machine.wave
        self.setup = setup
        self.owner = f"wave:{machine.wave.id}"
        self.on_commit: list[Callable[[], object]] = []
        """Called whenever a change has become durable."""
        self._daemon = daemon
        self._jobs = daemon.jobs
        self._table = table
        self._folder = folder
        self._explicit_variables = explicit_variables
        self._woken = asyncio.Event()
        self._fingerprint: asyncio.Task[str] | None = None

    @property
    def ended(self) -> bool:
        return self.wave.state != "running"

    def wake(self) -> None:
        self._woken.set()

    def record(self) -> Wave:
        """A copy, with what its jobs are doing now."""
        running = self._jobs.table.live.get(self.wave.job or 0)
        tasks = [self._task_record(task) for task in self.wave.tasks]
        return replace(self.wave, tasks=tasks, progress=running and self._progress(running))

    def _task_record(self, task: WaveTask) -> WaveTask:
        entry = self._jobs.table.find(task.job) if task.job and task.state == "queued" else None
        if not entry:
            return replace(task)
        record = replace(task, progress=self._progress(entry), cost=entry.job.cost)
        record.state = "queued" if entry.job.state == "queued" else "running"
        return record

    def _progress(self, entry: Entry) -> str | None:
        return self._jobs.summary(entry).held or entry.job.progress

    def prompt(self) -> str:
        return prompt.render(self.setup.template, self.machine.state)

    def end(self, ending: Ending, reason: str) -> None:
        self.machine.end(ending, reason)
        self.save()

    def save(self, with_setup: bool = False) -> None:
        """Commit the machine's state and events, and act on an ending."""
        if self._folder.problem:
            self.machine.warn(self._folder.problem)
            self._folder.problem = None
        for kind, fields in self.machine.events:
            self._daemon.bus.emit(kind, **fields, origin=self.setup.launch.origin)
        self.machine.events.clear()
        self._table.save(self.machine.state, self.setup, with_setup)
        if self.wave.phase == "stopping":
            self._cancel_jobs()
        self._daemon.journal.after_commit(self._committed)
        self.wake()

    def _cancel_jobs(self) -> None:
        jobs = list(self.machine.jobs())
        if self.machine.memory.ending != "completed":
            # What ended tasks have left running is the wave's too.
            jobs += [
                task.job for task in self.wave.tasks if task.job and task.job in self._jobs.below
            ]
        for entry in filter(None, map(self._jobs.table.find, jobs)):
            self._jobs.cancel(entry, f"wave {self.wave.id} has ended")

    def _committed(self) -> None:
        for callback in list(self.on_commit):
            callback()

    async def run(self) -> None:
        while not self.ended:
            self._woken.clear()
            try:
                await self._folder.show(self.wave)
                if not await self._step():
                    await self._sleep()
            except Exception as error:
                if not isinstance(error, WavedError) or error.code != "storage":
                    log.exception("wave_step_failed", wave=self.wave.id)
                    self.end("cancelled", f"waved failed: {error}; see its log")
                await asyncio.sleep(RETRY_SECONDS)

    async def _sleep(self) -> None:
        remaining = self._get_remaining_seconds()
        limit = None if remaining is None else min(MAX_TIMER_SECONDS, remaining + 0.001)
        with suppress(TimeoutError):
            async with asyncio.timeout(limit):
                await self._woken.wait()

    async def _step(self) -> bool:
        """Do one thing that is due, if any is."""
        if action := self.machine.next_action():
            if not self._end_if_late():
                await self._perform(action)
        elif ended := self._ended_job():
            await self._collect(*ended)
        elif not self._end_if_late():
            return False
        self.save()
        if self.ended:
            self._daemon.environments.release(self.setup.launch.environment)
        return True

    def _get_remaining_seconds(self) -> float | None:
        if self.wave.phase == "stopping" or not self.wave.deadline:
            return None
        return get_remaining_seconds(self.wave.deadline, self.setup.launch.uptime_deadline)

    def _end_if_late(self) -> bool:
        if (remaining := self._get_remaining_seconds()) is None or remaining > 0:
            return False
        self.machine.end("out_of_time", "not done within --max-time")
        return True

    def _ended_job(self) -> tuple[Entry, int | None] | None:
        for job, place in self.machine.jobs().items():
            if (entry := self._jobs.table.get(job)).ended:
                return entry, place
        return None

    async def _perform(self, action: actions.Action) -> None:
        machine = self.machine
        match action:
            case actions.AskPlanner() | actions.RunVerify() | actions.StartTask():
                self._queue(action)
            case actions.WeighAnswer(text):
                machine.answered(text, await self._folder.fingerprint())
            case actions.ApplyTask(place):
                machine.task_applied(place, await self._apply(self.wave.tasks[place]))
            case actions.CheckProtected():
                machine.protected_checked(await self._protected_changes())
            case actions.Finish():
                await self._folder.show(replace(self.wave, state=machine.memory.ending))
                machine.finish(now_ms())

    def _queue(self, action: actions.AskPlanner | actions.RunVerify | actions.StartTask) -> None:
        try:
            job = self._submit(action).job.id
        except WavedError as error:
            if error.code == "storage":
                raise
            self._refused(action, error)
            return
        if isinstance(action, actions.StartTask):
            self.machine.task_queued(action, job)
            return
        self.machine.job_queued(job)
        if isinstance(action, actions.AskPlanner):
            # The planner only reads, so the files can be looked at while it thinks.
            self._fingerprint = asyncio.create_task(self._folder.fingerprint())

    def _refused(self, action: actions.Action, error: WavedError) -> None:
        left = self._daemon.feature(Delegations).allowance(self._parent()).budget
        refusal = Outcome(state="failed", reason=error.message)
        if left is not None and left <= 0:
            self.machine.end("out_of_budget", error.message)
        elif isinstance(action, actions.StartTask):
            self.machine.task_ended(action.place, refusal)
        else:
            self.machine.job_ended(refusal, "")

    def _parent(self) -> Entry | None:
        ancestors = self.setup.launch.ancestors
        return self._jobs.table.find(ancestors[0]) if ancestors else None

    def _submit(self, action: actions.AskPlanner | actions.RunVerify | actions.StartTask) -> Entry:
        wave, launch = self.wave, self.setup.launch
        options = replace(self.setup.request, set_env=self._explicit_variables)
        delegations = self._daemon.feature(Delegations)
        timeout = self._daemon.config.sections["delegation"].timeout
        shared: dict[str, Any] = {
            "destination": launch.destination,
            "parent": self._parent(),
            "environment": launch.environment,
            "origin": "rule" if launch.origin == "rule" else "wave",
            "owner": self.owner,
            "caller": CallerProcess(launch.limits),
        }
        title = f"wave {wave.id}.{wave.iteration}"
        if isinstance(action, actions.RunVerify):
            verify = requests.for_verify(options, float(timeout))
            title = f"{title} verify: {wave.verify}"
            entry = self._jobs.admission.prepare(verify, verify.argv, title=title, **shared)
            self._jobs.accept(entry)
            return entry
        if isinstance(action, actions.StartTask):
            request = requests.for_task(options, self.machine.state, action.place, action.budget)
            return delegations.queue(
                request, title=f"{title} {wave.tasks[action.place].name}", **shared
            )
        assert wave.planner
        request = requests.for_planner(
            options, wave.planner, self.prompt(), action.budget, float(timeout)
        )
        return delegations.queue(request, title=f"{title} planner", **shared)

    async def _collect(self, entry: Entry, place: int | None) -> None:
        job = entry.job
        stdout, stderr = (
            self._jobs.files.output(job.id, job.attempt, s) for s in ("stdout", "stderr")
        )
        if place is not None:
            outcome = await self._folder.collect(self.wave.tasks[place].name, job, stdout)
            self.machine.task_ended(place, outcome)
        elif job.delegation:
            text = await asyncio.to_thread(outcomes.read_ends, stdout, outcomes.PLAN_BYTES)
            looking, self._fingerprint = self._fingerprint, None
            fingerprint = await (looking or self._folder.fingerprint())
            self.machine.job_ended(outcomes.outcome_of(job, text), fingerprint)
        else:
            outcome = await asyncio.to_thread(outcomes.verify_outcome, job, stdout, stderr)
            self.machine.job_ended(outcome, "")

    async def _apply(self, task: WaveTask) -> str | None:
        """Why the task's work could not be applied, if it could not."""
        assert task.job
        env, umask = self._folder.env, self.setup.request.umask
        try:
            applied = await self._daemon.feature(Worktrees).apply(task.job, env, umask)
        except WavedError as error:
            return f"{error.message}; its work is kept, see `wavectl diff {task.job}`"
        if applied.outcome == "conflict" or applied.left or applied.withheld:
            return "; ".join(applied.message.splitlines())
        return None

    async def _protected_changes(self) -> list[str]:
        before = self.setup.protected
        try:
            after = await self._folder.protected(self.machine.terms.protect, list(before))
        except WavedError as error:
            return [f"they cannot be checked: {error.message}"]
        return survey.differences(before, after)

"""Matches jobs with runners, keeps those warm, and finds them again after a restart."""

import asyncio
import os
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from waved.core.clock import now_ms
from waved.core.process_limits import has_stricter_limits
from waved.core.tasks import spawn
from waved.jobs.model import Entry
from waved.jobs.runners.dialogue import Dialogue
from waved.jobs.runners.model import Runner, RunnerState, Seat, Spot
from waved.jobs.runners.starting import Starting
from waved.runner.messages import Ended, Hello, Next, Progress, Retire
from waved.runner.processes import is_runner, runner_exists
from waved.store.notes import Notes
from waved.terminals.registry import LOCAL, Terminals
from waved_protocol.errors import WavedError

NOTE_PREFIX = "runner:"
# A runner that has no connection cannot say that it died.
ABSENT_CHECK_SECONDS = 0.1
STARTING_CHECK_SECONDS = 0.5
# For a runner that the last daemon never heard from, if it has a process already or no known pane.
INHERITED_START_SECONDS = 3


@dataclass
class Demand:
    """The jobs and the runners of one spot."""

    waiting: dict[int, Entry] = field(default_factory=dict)
    idle: list[Runner] = field(default_factory=list)
    coming: set[Runner] = field(default_factory=set)


class Work(Protocol):
    """What the pool tells about jobs."""

    def dispatch(self, entry: Entry, runner: Runner) -> None: ...
    def unplaced(self, entry: Entry, error: WavedError) -> None: ...
    def resumed(self, entry: Entry, runner: Runner, hello: Hello) -> None: ...
    def progressed(self, entry: Entry, progress: Progress) -> None: ...
    def ended(self, entry: Entry, ended: Ended) -> None: ...
    def declined(self, entry: Entry) -> None: ...
    def abandoned(self, entry: Entry) -> None: ...


class Pool:
    def __init__(self, state_dir: Path, notes: Notes, terminals: Terminals, work: Work) -> None:
        self.start_timeout = 30.0
        self.by_name: dict[str, Runner] = {}
        self.starting = Starting(self, state_dir, terminals)
        self.dialogue = Dialogue(self, terminals, work)
        self._notes = notes
        self._terminals = terminals
        self._work = work
        self._loop = asyncio.get_running_loop()
        self._demand: defaultdict[Spot, Demand] = defaultdict(Demand)
        for name, seat in notes.under(NOTE_PREFIX, Seat).items():
            runner = self.by_name[name] = Runner(name, seat)
            if seat.pane:
                terminals.jobs_by_pane[seat.pane] = None
            if not seat.pid:
                self._await_first_word(runner)
            elif is_runner(seat.pid, name):
                if seat.terminal == LOCAL:
                    runner.has_stricter_limits = has_stricter_limits(seat.pid, os.getpid())
                self.await_return(runner)
            else:
                self.drop(runner)

    def _await_first_word(self, runner: Runner) -> None:
        # Its terminal may never have started it. Waiting anew after each restart would then hold
        # up a job for as long as restarts follow each other.
        left = min((runner.seat.due_at - now_ms()) / 1000, self.start_timeout)
        if runner_exists(runner.name):
            left = max(left, INHERITED_START_SECONDS)
        runner.whereabouts = "known" if runner.seat.pane else "unknown"
        self._set_state(runner, "coming")
        self._later(runner, left, self.drop)

    def acquire(self, entry: Entry) -> None:
        """Dispatch the job as soon as its spot has an idle runner."""
        spot = (entry.job.terminal, entry.plan.placement)
        self._demand[spot].waiting[entry.job.id] = entry
        self._serve(spot)

    def stop_waiting(self, entry: Entry) -> None:
        if demand := self._demand.get((entry.job.terminal, entry.plan.placement)):
            demand.waiting.pop(entry.job.id, None)

    def remember(self, runner: Runner) -> None:
        self._notes.set(NOTE_PREFIX + runner.name, runner.seat)

    def occupy(self, runner: Runner, entry: Entry) -> None:
        self._set_state(runner, "busy")
        runner.entry = entry
        if runner.seat.pane:
            self._terminals.jobs_by_pane[runner.seat.pane] = entry.job.id

    def free(self, runner: Runner, next_state: Next = "idle", failed: bool = False) -> None:
        runner.entry = None
        terminal = self._terminals.find(runner.seat.terminal)
        if next_state == "kept":
            self._set_state(runner, "kept")
        elif runner.has_stricter_limits:
            self.drop(runner)
        elif next_state == "renewing":
            runner.link = None
            self._expect(runner)
        elif terminal is None:
            self.drop(runner)
        elif runner.link is None:
            self.await_return(runner)
        else:
            self._set_state(runner, "idle")
            linger = terminal.linger_after_failure if failed else terminal.linger
            if linger is not None:
                runner.stay_until = max(runner.stay_until, self._loop.time() + linger)
                if not runner.lingering:
                    self._linger(runner)
        self._serve(runner.spot)

    def _linger(self, runner: Runner) -> None:
        """One timer serves for many jobs: a busy runner is idle for an instant between each."""
        left = runner.stay_until - self._loop.time()
        runner.lingering = runner.state == "idle" and left > 0
        if runner.lingering:
            self._loop.call_later(left + 0.001, self._linger, runner)
        elif runner.state == "idle":
            self.drop(runner)

    def _serve(self, spot: Spot) -> None:
        demand = self._demand[spot]
        while demand.waiting and demand.idle:
            entry, runner = demand.waiting.pop(next(iter(demand.waiting))), demand.idle[-1]
            self.occupy(runner, entry)
            self._work.dispatch(entry, runner)
        while len(demand.coming) < len(demand.waiting):
            name = os.urandom(6).hex()
            seat = Seat(*spot, due_at=now_ms() + INHERITED_START_SECONDS * 1000)
            runner = self.by_name[name] = Runner(name, seat, whereabouts="opening")
            self._expect(runner)
            if runner.seat.terminal != LOCAL:
                # Already now: panes are scarce in traa.sh, and a restart must not waste this one.
                self.remember(runner)
            spawn(self.starting.launch(runner))

    def _set_state(self, runner: Runner, state: RunnerState) -> None:
        self._unlist(runner)
        runner.state = state
        if state == "idle":
            self._demand[runner.spot].idle.append(runner)
        elif state == "coming":
            self._demand[runner.spot].coming.add(runner)

    def _unlist(self, runner: Runner) -> None:
        demand = self._demand[runner.spot]
        if runner.state == "idle":
            demand.idle.remove(runner)
        demand.coming.discard(runner)
        if runner.timer:
            runner.timer.cancel()
            runner.timer = None

    def _expect(self, runner: Runner) -> None:
        self._set_state(runner, "coming")
        self._check_starting(runner, self._loop.time() + self.start_timeout)

    def _check_starting(self, runner: Runner, deadline: float) -> None:
        remaining_seconds = deadline - self._loop.time()
        if remaining_seconds <= 0:
            spawn(self.starting.give_up(runner))
            return

        def check_again(runner: Runner) -> None:
            if error := self.starting.find_failure(runner):
                self.fail(runner, error)
            else:
                self._check_starting(runner, deadline)

        self._later(runner, min(remaining_seconds, STARTING_CHECK_SECONDS), check_again)

    def fail(self, runner: Runner, error: WavedError) -> None:
        demand = self._demand[runner.spot]
        if runner in demand.coming and len(demand.waiting) >= len(demand.coming):
            self._work.unplaced(demand.waiting.pop(next(iter(demand.waiting))), error)
        self.drop(runner)

    def await_return(self, runner: Runner) -> None:
        self._set_state(runner, "busy" if runner.entry else "coming")
        runner.stay_until = self._loop.time() + self.start_timeout
        self._later(runner, 0.01, self._check_absent)

    def await_with(self, runner: Runner, entry: Entry) -> None:
        """After a restart: `runner` has this job, and has not reconnected yet."""
        self.occupy(runner, entry)
        self.await_return(runner)

    def _check_absent(self, runner: Runner) -> None:
        overdue = runner.entry is None and self._loop.time() > runner.stay_until
        if overdue or not is_runner(runner.seat.pid, runner.name):
            self.drop(runner)
        else:
            self._later(runner, ABSENT_CHECK_SECONDS, self._check_absent)

    def drop(self, runner: Runner) -> None:
        self._set_state(runner, "busy")
        self.by_name.pop(runner.name, None)
        self._notes.delete(NOTE_PREFIX + runner.name)
        self.starting.remove_failure(runner)
        if runner.link:
            runner.link.send(Retire())
        if runner.seat.pane:
            self._terminals.jobs_by_pane.pop(runner.seat.pane, None)
        if entry := runner.entry:
            runner.entry = None
            self._work.abandoned(entry)
        self._serve(runner.spot)
        if self._demand[runner.spot] == Demand():
            del self._demand[runner.spot]

    def _later(self, runner: Runner, seconds: float, action: Callable[[Runner], object]) -> None:
        runner.timer = self._loop.call_later(seconds, action, runner)

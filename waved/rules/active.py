"""One rule that is switched on.

An event's way through it is a chain of commits, each of which moves the event from one place in
the rule's state to the next: seen, settling, ready, and gone together with the job's acceptance.
So it fires once, whenever the daemon dies.
"""

from __future__ import annotations

import asyncio
from typing import TYPE_CHECKING

import structlog
from msgspec import Struct, field

from waved.bus.archive import Archive
from waved.bus.filters import EVERYTHING
from waved.core.clock import now_ms
from waved.core.tasks import spawn
from waved.jobs.jobs import MAX_TIMER_SECONDS
from waved.rules.actions import plan_job
from waved.rules.gate import Decision, Gate
from waved.rules.settings import Rule
from waved.store.journal import RETRY_SECONDS
from waved_protocol.errors import WavedError
from waved_protocol.messages.events import Event

if TYPE_CHECKING:
    from waved.daemon.daemon import Daemon

log = structlog.get_logger()

NOTE_PREFIX = "rule:"


class RuleState(Struct, omit_defaults=True):
    trigger: str
    seen: int
    """Events up to this `seq` are dealt with, or came before the rule."""
    gate: Gate = field(default_factory=Gate)
    ready: list[tuple[int, int]] = []
    """Events that have passed the gate and have no job yet, and when they passed."""
    counts: dict[str, int] = {}
    last_job: int | None = None
    problem: str | None = None
    dropped: int = 0
    """The `seq` of the latest event that was dropped."""


def stored_line(archive: Archive, seq: int) -> bytes | None:
    if not archive.trimmed < seq <= archive.head:
        return None
    return archive.read(seq - 1, EVERYTHING)[0].partition(b"\n")[0]


class ActiveRule:
    def __init__(self, daemon: Daemon, rule: Rule) -> None:
        self.rule = rule
        self._daemon = daemon
        self._note = NOTE_PREFIX + rule.name
        fresh = RuleState(rule.trigger, daemon.bus.head)
        stored = daemon.notes.get(self._note, RuleState, fresh)
        self.state = stored if stored.trigger == rule.trigger else fresh
        self._over_rate = f"events were dropped by its rate of {rule.rate}"
        self._unsaved = False
        self._timer: asyncio.TimerHandle | None = None
        self._worker: asyncio.Task[None] | None = None
        self._apply([])

    def offer(self, event: Event) -> bool:
        """Whether the event changed anything."""
        if event["seq"] <= self.state.seen or not self.rule.matches(event):
            return False
        self.state.seen = event["seq"]
        self._apply(self.state.gate.offer(self.rule.limits, event["seq"], event["ts"], now_ms()))
        return True

    def save(self) -> None:
        """Called before each commit, so that a burst of events costs one write."""
        if self._unsaved:
            self._unsaved = False
            self._daemon.notes.set(self._note, self.state)

    def forget_problem(self) -> None:
        self.state.problem = None
        self._changed()

    def tidy(self) -> None:
        has_room = self.state.gate.has_room(self.rule.limits, now_ms())
        if has_room and self.state.problem == self._over_rate:
            self.forget_problem()

    def close(self) -> None:
        self.save()
        if self._timer:
            self._timer.cancel()
        if self._worker:
            self._worker.cancel()

    def _apply(self, decisions: list[Decision]) -> None:
        state = self.state
        for outcome, seq in decisions:
            if outcome == "fires":
                state.ready.append((seq, now_ms()))
            elif outcome == "limited":
                self._drop(outcome, seq, self._over_rate)
            else:
                self._count(outcome)
        self._changed()
        if state.gate.due is not None and self._timer is None:
            remaining_ms = min(state.gate.due - now_ms(), self.rule.limits.debounce)
            wait = min(remaining_ms / 1000, MAX_TIMER_SECONDS)
            self._timer = asyncio.get_running_loop().call_later(max(0.001, wait), self._advance)
        if state.ready and (self._worker is None or self._worker.done()):
            self._worker = spawn(self._work())

    def _advance(self) -> None:
        self._timer = None
        self._apply(self.state.gate.advance(self.rule.limits, now_ms()))

    async def _work(self) -> None:
        while self.state.ready:
            seq, passed_at = self.state.ready[0]
            try:
                await self._fire(seq, passed_at)
            except WavedError as error:
                if error.code == "storage":
                    await asyncio.sleep(RETRY_SECONDS)
                    continue
                self._drop("failed", seq, f"its job was refused: {error.message}")
            except Exception as error:
                log.exception("rule_failed", rule=self.rule.name)
                self._drop("failed", seq, f"{type(error).__name__}; see the daemon's log")
            del self.state.ready[0]
            self._changed()
            await asyncio.sleep(0)

    async def _fire(self, seq: int, passed_at: int) -> None:
        line = stored_line(self._daemon.bus.archive, seq)
        if line is None or now_ms() - passed_at > self.rule.limits.max_age:
            self._count("stale")
            return
        queue = await plan_job(self._daemon, self.rule, line)
        self.state.last_job = queue().job.id
        # In a burst, the jobs of the first events are queued after later ones were dropped.
        if seq > self.state.dropped:
            self.state.problem = None
        self._count("fired")
        self._emit("rule_fired", seq, job=self.state.last_job)

    def _drop(self, outcome: str, seq: int, problem: str) -> None:
        self._count(outcome)
        self.state.dropped = max(self.state.dropped, seq)
        # Once for a whole run of them, or a flood of events would be answered by another.
        if problem != self.state.problem:
            self.state.problem = problem
            log.warning("rule_dropped", rule=self.rule.name, why=problem)
            self._emit("rule_dropped", seq, reason=problem)

    def _count(self, outcome: str) -> None:
        self.state.counts[outcome] = self.state.counts.get(outcome, 0) + 1

    def _emit(self, event_type: str, seq: int, **fields: object) -> None:
        self._daemon.bus.emit(event_type, rule=self.rule.name, event=seq, origin="rule", **fields)

    def _changed(self) -> None:
        self._unsaved = True
        self._daemon.journal.touch()

"""Agents whose jobs wait because a rate or usage limit was reached."""

import asyncio
import time
from collections.abc import Callable

from msgspec import Struct

from waved.agents.task import Limit
from waved.bus.bus import Bus
from waved.core.clock import Uptime, get_remaining_seconds, get_uptime
from waved.delegation.reset_time import lifts_at
from waved.jobs.jobs import MAX_TIMER_SECONDS
from waved.store.notes import Notes

MAX_GUESSED_WAIT = 15 * 60
# No limit lasts longer than a week; a later time was misread.
MAX_WAIT = 8 * 86400
_NOTE = "delegation:limit:"


class Hold(Struct):
    until: int
    message: str
    uptime_deadline: Uptime | None = None

    def get_remaining_seconds(self) -> float:
        return get_remaining_seconds(self.until, self.uptime_deadline)


class UsageLimits:
    def __init__(self, notes: Notes, bus: Bus, lifted: Callable[[], None]) -> None:
        self.holds = notes.under(_NOTE, Hold)
        self._notes = notes
        self._bus = bus
        self._lifted = lifted
        self._timer: asyncio.TimerHandle | None = None

    def reached(self, agent: str, limit: Limit, time_zone: str | None, guess: float) -> None:
        """`guess` is the seconds to wait if the agent does not say."""
        now = time.time()
        until = lifts_at(limit, now, time_zone)
        if until is None or not now < until < now + MAX_WAIT:
            until = now + min(guess, MAX_GUESSED_WAIT)
        hold = Hold(round(until * 1000), limit.message, get_uptime(until - now))
        earlier = self.holds.get(agent)
        # The margin keeps the rounding of two clocks from making one limit into two.
        if earlier is None or earlier.get_remaining_seconds() < until - now - 0.01:
            self.holds[agent] = hold
            self._notes.set(_NOTE + agent, hold)
            self._bus.emit("agent_limited", agent=agent, until=hold.until, message=hold.message)
            self.watch()

    def lift(self, agent: str) -> None:
        if self.holds.pop(agent, None):
            self._notes.delete(_NOTE + agent)
            self._bus.emit("agent_limit_lifted", agent=agent)
            self._lifted()

    def explain(self, agent: str) -> str | None:
        if not (hold := self.holds.get(agent)):
            return None
        until = time.strftime("%a %H:%M:%S", time.localtime(hold.until / 1000))
        return f"{agent} is at a rate or usage limit until {until}: {hold.message}"

    def watch(self) -> None:
        """Lift the holds whose time has come, and wake for the next."""
        if self._timer:
            self._timer.cancel()
        remaining = {agent: hold.get_remaining_seconds() for agent, hold in self.holds.items()}
        for agent in [agent for agent, seconds in remaining.items() if seconds <= 0]:
            self.lift(agent)
        if self.holds:
            seconds = min(remaining[agent] for agent in self.holds) + 0.001
            loop = asyncio.get_running_loop()
            self._timer = loop.call_later(min(seconds, MAX_TIMER_SECONDS), self.watch)

"""Which of a rule's matching events become jobs: staleness, then the debounce, then the rate cap.

No I/O and no clock. Times are Unix milliseconds, and events are known by their `seq`.
"""

from typing import Literal

from msgspec import Struct

Decision = tuple[Literal["fires", "stale", "debounced", "limited"], int]


class Limits(Struct, frozen=True):
    jobs: int
    period: int
    debounce: int
    max_age: int


class Gate(Struct, omit_defaults=True):
    settling: tuple[int, int] | None = None
    """The latest event, and when it will have been the latest for long enough."""
    passed: list[int] = []
    """When events passed, within the cap's period."""

    def offer(self, limits: Limits, seq: int, happened: int, now: int) -> list[Decision]:
        if now - happened > limits.max_age:
            return [("stale", seq)]
        if not limits.debounce:
            return [self._cap(limits, seq, now)]
        # By the events' own times, so that a backlog is debounced as it would have been live.
        decisions = (
            self.advance(limits, now) if self.due is not None and self.due <= happened else []
        )
        if self.settling:
            decisions.append(("debounced", self.settling[0]))
        self.settling = (seq, min(happened, now) + limits.debounce)
        return decisions

    @property
    def due(self) -> int | None:
        return self.settling[1] if self.settling else None

    def advance(self, limits: Limits, now: int) -> list[Decision]:
        # A due time further ahead than the debounce is from before the clock was set back.
        if self.settling is None or now < self.settling[1] <= now + limits.debounce:
            return []
        (seq, due), self.settling = self.settling, None
        return [("stale", seq) if now - due > limits.max_age else self._cap(limits, seq, now)]

    def has_room(self, limits: Limits, now: int) -> bool:
        # Times ahead of now are from before the clock was set back.
        while self.passed and abs(now - self.passed[0]) >= limits.period:
            del self.passed[0]
        return len(self.passed) < limits.jobs

    def _cap(self, limits: Limits, seq: int, now: int) -> Decision:
        if not self.has_room(limits, now):
            return ("limited", seq)
        self.passed.append(now)
        return ("fires", seq)

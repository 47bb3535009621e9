"""Typed access to what a delegation keeps in its job's payload."""

import msgspec
from msgspec import Struct

from waved.agents.task import PROGRESS_KEY, TASK_KEY, Progress, Task, Usage
from waved.jobs.model import Entry


class Account(Struct, kw_only=True, omit_defaults=True):
    """The daemon's own notes, which the driver does not read."""

    budget: float | None = None
    spent: float = 0
    """By the job and all its descendants."""
    earlier: Usage = Usage()
    """By the attempts that have ended."""
    holds: int = 0
    """Attempts in a row that met a rate or usage limit and got nothing done."""
    folder: str | None = None
    shares_conversation: bool = False


class Slot[T]:
    def __init__(self, key: str, kind: type[T]) -> None:
        self.key = key
        self._kind = kind

    def of(self, entry: Entry) -> T:
        return msgspec.convert(entry.plan.payload[self.key], self._kind)

    def put(self, entry: Entry, value: T) -> None:
        entry.plan.payload[self.key] = msgspec.to_builtins(value)

    def update(self, entry: Entry, **changes: object) -> None:
        entry.plan.payload[self.key].update(msgspec.to_builtins(changes))


TASK = Slot(TASK_KEY, Task)
PROGRESS = Slot(PROGRESS_KEY, Progress)
ACCOUNT = Slot("account", Account)
SEES_KEY = "sees"
"""The jobs named by `--with`."""

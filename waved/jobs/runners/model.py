"""A runner as the daemon holds it."""

import asyncio
from dataclasses import dataclass
from typing import Literal

from msgspec import Struct

from waved.jobs.model import Entry
from waved.jobs.runners.link import Link
from waved.runner.messages import Hello
from waved.terminals.base import PaneAddress, Placement

Spot = tuple[str, Placement]
RunnerState = Literal["coming", "idle", "busy", "kept"]


class Seat(Struct):
    """What the next daemon must know of a runner."""

    terminal: str
    placement: Placement
    pane: PaneAddress | None = None
    pid: int = 0
    due_at: int = 0
    """Until when, by the wall clock, its process may yet appear."""


@dataclass(eq=False)
class Runner:
    name: str
    seat: Seat
    state: RunnerState = "coming"
    link: Link | None = None
    entry: Entry | None = None
    whereabouts: Literal["known", "opening", "unknown"] = "known"
    """Its pane is `opening` until the terminal names it, and `unknown` if the daemon died first."""
    early_hello: Hello | None = None
    """Answered once its whereabouts are known."""
    timer: asyncio.TimerHandle | None = None
    stay_until: float = 0
    lingering: bool = False
    has_stricter_limits: bool = False
    """Whether it keeps limits from an earlier daemon that this daemon does not have."""

    @property
    def spot(self) -> Spot:
        return (self.seat.terminal, self.seat.placement)

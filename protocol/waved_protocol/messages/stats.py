"""Requests for totals that outlast the jobs which they count."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from waved_protocol.messages.base import Request
from waved_protocol.messages.jobs import Name

Grouping = Literal["day", "queue", "agent"]


class Totals(Struct, kw_only=True):
    """Of ended jobs. Times are seconds, and cover the jobs that ran."""

    day: str | None = None
    """`YYYY-MM-DD` in the daemon's time zone. Null, like `queue` and `agent`, unless grouped by."""
    queue: str | None = None
    agent: str | None = None
    """Also null for plain commands."""
    jobs: int = 0
    states: dict[str, int] = {}
    ran: int = 0
    seconds: float = 0
    mean_seconds: float | None = None
    longest_seconds: float | None = None
    cost: float | None = None
    """US dollars; null if no job reported any."""
    input_tokens: int = 0
    output_tokens: int = 0


class Statistics(Struct):
    since: str | None
    """The first day that is counted."""
    total: Totals
    rows: list[Totals]


class Stats(Request[Statistics], tag="stats", kw_only=True):
    by: tuple[Grouping, ...] = ("day", "queue", "agent")
    days: Annotated[int, Meta(ge=1, le=36_500)] | None = None
    """Only this many days, today included."""
    queue: Name | None = None
    agent: Name | None = None


class Exposition(Struct):
    text: str
    """In Prometheus's text format, version 0.0.4."""


class Metrics(Request[Exposition], tag="metrics"):
    pass

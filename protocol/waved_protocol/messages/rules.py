"""Requests that show and try the configuration's rules."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from waved_protocol.messages.base import Id, Request
from waved_protocol.messages.events import Event
from waved_protocol.messages.jobs import Job, Name


class RuleStatus(Struct, kw_only=True):
    """The counts survive restarts, and start again when the rule is switched off or removed."""

    name: str
    enabled: bool
    types: list[str]
    action: str
    """The title of its jobs."""
    fired: int = 0
    debounced: int = 0
    limited: int = 0
    """Events that were dropped by its rate cap."""
    stale: int = 0
    failed: int = 0
    """Times that its job was refused."""
    last_job: int | None = None
    problem: str | None = None
    """Why the latest event that it matched led to no job."""


class RuleList(Struct):
    rules: list[RuleStatus]


class ListRules(Request[RuleList], tag="rules"):
    pass


class Verdict(Struct, kw_only=True):
    rule: str
    enabled: bool
    event: Event
    outcome: Literal["fires", "no_match", "ignored", "debounced", "limited"]
    why: str | None = None
    action: str


class Verdicts(Struct):
    verdicts: list[Verdict]
    examined: int
    """How many events were looked at."""


class Trial[R](Request[R], kw_only=True):
    """Rules are read from the file as it is now, and those that are switched off count too."""

    event: Event | None = None
    seq: Id | None = None
    """A stored event, in place of `event`."""


class CheckRules(Trial[Verdicts], tag="rules_test", kw_only=True):
    """What rules would do; nothing is queued.

    With an event: a verdict for each rule. Without: the newest 100 matches among the `last`
    stored events, with debounce and rate cap applied at the events' own times.
    """

    rule: Name | None = None
    last: Annotated[int, Meta(ge=1, le=1_000_000)] = 10_000


class FireRule(Trial[Job], tag="rules_fire", kw_only=True):
    """Queue a rule's job for an event that it matches. It counts for neither debounce nor cap."""

    rule: Name
    key: Name | None = None

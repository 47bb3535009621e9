"""Events, and the requests that publish and read them."""

from typing import Annotated, Any

from msgspec import Meta, Raw, Struct, field

from waved_protocol.messages.base import Id, Request

Event = dict[str, Any]
"""Always has `type` and `ts`, and `seq` unless it is live only. The rest depends on the type."""


class Cursor(Struct):
    seq: int


class CustomEvent(Struct, forbid_unknown_fields=True, gc=False):
    name: Annotated[str, Meta(min_length=1, max_length=1024)]
    data: Raw = field(default_factory=lambda: Raw(b"null"))


class Publish(Request[Cursor], tag="publish", kw_only=True):
    """Store `custom` events; the result is the `seq` of the last."""

    events: Annotated[list[CustomEvent], Meta(min_length=1)]
    key: Annotated[str, Meta(min_length=1, max_length=1024)] | None = None
    """A repeated key stores nothing and returns the first result, while that event is kept."""


class EventQuery[R](Request[R], kw_only=True):
    """Events after `since` that match every field given. `gap` events always match."""

    since: Id | None = None
    types: list[str] = []
    """Shell-style globs. `pane_output` is sent only to those who name it exactly."""
    terminal: str | None = None
    session: str | None = None
    pane_id: int | str | None = None
    job: Id | None = None


class Subscribe(EventQuery[Cursor], tag="subscribe", kw_only=True):
    """Turn this connection into a stream of events; it still takes requests."""

    follow: bool = True
    """If off: replay up to the result's `seq`, from the oldest event kept unless `since` is
    given, then send `{"end":true}` and close the connection."""


class EventPage(Struct):
    events: list[Event]
    seq: int
    """The `since` that continues from here."""
    head: int
    """The newest `seq` that exists."""


class History(EventQuery[EventPage], tag="history", kw_only=True):
    """One page of stored events, from the oldest kept if `since` is not given."""

    limit: Annotated[int, Meta(ge=1, le=100_000)] = 10_000

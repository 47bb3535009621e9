"""Requests that put a result where the user looks."""

from typing import Annotated

from msgspec import Meta, Struct

from waved_protocol.messages.base import Id
from waved_protocol.messages.jobs import Position, Stream
from waved_protocol.messages.panes import FromCaller, InSession

Text = Annotated[str, Meta(max_length=16 * 1024)]


class Viewed(Struct, kw_only=True):
    subject: str
    """The path or the URL."""
    terminal: str | None = None
    """The terminal that shows it. If null none can, and showing it is left to the caller."""
    address: str | None = None
    """The pane that shows it, if there is one and it is known."""


class View(InSession[Viewed], tag="view", kw_only=True):
    """Show exactly one of `file`, `url` and `job`, in the caller's terminal unless `on` is set."""

    file: str | None = None
    """An absolute path."""
    url: Text | None = None
    job: Id | None = None
    stream: Stream | None = None
    """Of the job; by default stdout, or stderr if only that has output."""
    ai: bool = False
    """Attach it to the terminal's assistant instead, without sending it."""
    message: Text | None = None
    """With `ai`: the question to go with it."""
    tab: str | None = None
    target: str | None = None
    position: Position | None = None
    size: Annotated[int, Meta(ge=1, le=99)] | None = None


class Notified(Struct):
    via: str
    """The name of a terminal, or `desktop`."""


class Notify(FromCaller[Notified], tag="notify", kw_only=True):
    """Tell the user, through the caller's terminal unless `on` is set, or else the desktop."""

    message: Annotated[str, Meta(min_length=1, max_length=16 * 1024)]
    title: Text = "waved"
    failed: bool = False
    on: str | None = None

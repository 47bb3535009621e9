"""Requests that drive panes and arrange tabs.

A `pane` is an address, `TERMINAL:SESSION:PANE`, or `this`. A `tab` is a number, an exact name, an
id or `this`.
"""

from typing import Annotated

from msgspec import Meta, Struct

from waved_protocol.messages.base import Done, Request, Seconds
from waved_protocol.messages.jobs import Name, Position


class Pane(Struct, kw_only=True):
    """A pane. What its terminal cannot tell is null."""

    address: str
    terminal: str
    session: str
    pane_id: int | str
    tab: str | None = None
    """The id of its tab."""
    title: str | None = None
    cwd: str | None = None
    cols: int | None = None
    rows: int | None = None
    active: bool | None = None
    """Whether it has its session's focus."""
    busy: bool | None = None
    exit_code: int | None = None
    """Of the last command, if the pane's shell reports it."""
    job: int | None = None
    """In a runner's pane, its latest job."""


class CursorPosition(Struct):
    """Counted from 0, at the top left of the screen."""

    x: int
    y: int


class Screen(Pane, kw_only=True):
    text: str
    cursor: CursorPosition | None = None
    complete: bool = True
    """False if `text` is a command's output and part of it was missed or not kept."""


class Tab(Struct, kw_only=True):
    terminal: str
    session: str
    id: str
    """Stays the same when the tab is moved or renamed, and is never all digits."""
    number: int
    """As the terminal shows it."""
    name: str
    active: bool = False


class PaneList(Struct):
    panes: list[Pane]


class TabList(Struct):
    tabs: list[Tab]


class Opened(Struct):
    address: str


class Waited(Struct):
    idle: bool
    """False if the timeout came first."""
    exit_code: int | None = None


class FromCaller[R](Request[R], kw_only=True):
    env: dict[str, str] = {}
    """The caller's environment, which tells the terminal and the pane that it sits in."""


class InSession[R](FromCaller[R], kw_only=True):
    on: str | None = None
    """The terminal; by default the caller's, else the only one that is connected."""
    session: str | None = None
    """By default the caller's, else the terminal's only one."""


class ListPanes(InSession[PaneList], tag="list_panes", kw_only=True):
    """Every pane of every connected terminal, unless narrowed."""

    tab: str | None = None


class ReadPane(FromCaller[Screen], tag="read_pane", kw_only=True):
    """The screen, with that many lines from above it, or else the last command's output."""

    pane: str
    scrollback: Annotated[int, Meta(ge=0, le=1_000_000)] = 0
    last_command: bool = False


class SendPane(FromCaller[Done], tag="send_pane", kw_only=True):
    """Type `text` as it is, then `keys`, then Enter; or signal the pane's foreground program."""

    pane: str
    text: Annotated[str, Meta(max_length=1024 * 1024)] = ""
    keys: Annotated[list[str], Meta(max_length=4096)] = []
    enter: bool = False
    signal: str | None = None


class WaitPane(FromCaller[Waited], tag="wait_pane", kw_only=True):
    """Answers once the pane is idle. A command that has finished since it was sent counts."""

    pane: str
    timeout: Seconds = 30


class OpenPane(InSession[Opened], tag="open_pane", kw_only=True):
    """Open a pane that runs `argv`, or a shell. It gets a new tab unless it is placed."""

    argv: list[str] = []
    cwd: str | None = None
    tab: str | None = None
    target: str | None = None
    position: Position | None = None
    size: Annotated[int, Meta(ge=1, le=99)] | None = None
    focus: bool = False


class ClosePane(FromCaller[Done], tag="close_pane", kw_only=True):
    pane: str
    force: bool = False
    """Close it even if it is the last of its session."""


class FocusPane(FromCaller[Done], tag="focus_pane", kw_only=True):
    """Bring a pane into the user's view."""

    pane: str


class RunAction(InSession[Done], tag="run_action", kw_only=True):
    """One of the terminal's own actions, such as `split-h`, as if the user had pressed its key."""

    action: str
    number: Annotated[int, Meta(ge=0, le=2**31 - 1)] | None = None
    """For `goto-window`."""


class ListTabs(InSession[TabList], tag="list_tabs", kw_only=True):
    pass


class CreateTab(InSession[Tab], tag="create_tab", kw_only=True):
    name: Name | None = None
    cwd: str | None = None
    focus: bool = False


class RenameTab(InSession[Tab], tag="rename_tab", kw_only=True):
    tab: str
    name: Name


class MoveTab(InSession[Tab], tag="move_tab", kw_only=True):
    """Put a tab in the place of the one that has `number`; those in between shift."""

    tab: str
    number: int


class DeleteTab(InSession[Done], tag="delete_tab", kw_only=True):
    tab: str
    force: bool = False
    """Delete it even if it is the last, which ends the session."""

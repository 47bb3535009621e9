"""What a terminal may offer beyond events and runners. A back end inherits those that it has.

Arguments arrive checked and resolved (see `addressing`): sessions are named, tabs exist, and key
names are those of `KEYS`. A back end raises `not_found` for a pane that is not in the session
named, `denied` where it may only look, and `unavailable` when it is not connected.
"""

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import cast

from msgspec import Struct

from waved.terminals.base import Caller, PaneAddress, Placement, Terminal
from waved_protocol.errors import WavedError
from waved_protocol.messages.panes import Pane, Screen, Tab


def unsupported(terminal: Terminal, what: str) -> WavedError:
    return WavedError("unsupported", f"terminal {terminal.name} cannot {what}")


def require[T: Terminal](terminal: Terminal, capability: Callable[..., T], what: str) -> T:
    """`terminal` as the class `capability`, which is too abstract for mypy's `type[T]`."""
    if not isinstance(terminal, cast(type, capability)):
        raise unsupported(terminal, what)
    return cast(T, terminal)


class Location(Struct, frozen=True):
    """Where a caller sits."""

    pane: PaneAddress
    tab: str | None


class Opening(Struct, frozen=True, kw_only=True):
    """What a new pane runs. `argv` is the user's text; empty means their shell."""

    argv: Sequence[str] = ()
    cwd: str | None = None
    env: Mapping[str, str] = {}
    """Laid over what the terminal gives a new pane."""
    title: str | None = None
    focus: bool = False


class Panes(Terminal):
    async def locate(self, caller: Caller) -> Location | None:
        """The caller's own pane, if it is one of this terminal's."""
        return None

    async def sessions(self, caller: Caller) -> list[str]:
        """The sessions that exist now."""
        return self.status().sessions

    def made_session(self, name: str) -> bool:
        """Whether waved keeps that session for its own runners."""
        return False

    @abstractmethod
    async def list_panes(self, caller: Caller, session: str | None) -> list[Pane]:
        """The panes of one session, or each pane of every session once."""

    @abstractmethod
    async def read_pane(self, caller: Caller, pane: PaneAddress, scrollback: int) -> Screen:
        """Plain text, without blanks at the end of lines or empty lines at the end."""

    async def read_last_command(self, caller: Caller, pane: PaneAddress) -> Screen:
        """As `read_pane`, with the output of the last command as the text."""
        raise unsupported(self, "tell one command's output from the rest")

    async def send(self, caller: Caller, pane: PaneAddress, text: str, keys: Sequence[str]) -> None:
        """Type `text` literally, then press `keys`."""
        raise unsupported(self, "type into a pane")

    async def signal_pane(self, caller: Caller, pane: PaneAddress, name: str) -> None:
        """Signal the foreground program. `name` is a known signal's, without SIG: `INT`."""
        raise unsupported(self, "send signals")

    async def wait_idle(self, caller: Caller, pane: PaneAddress) -> int | None:
        """Return the last exit code, if known, once nothing runs. A timeout cancels this call."""
        raise unsupported(self, "tell when a pane is idle")

    async def open_pane(self, caller: Caller, where: Placement, opening: Opening) -> PaneAddress:
        """`where` comes from `addressing.pin_placement`."""
        raise unsupported(self, "open panes")

    async def close_pane(self, caller: Caller, pane: PaneAddress) -> None:
        raise unsupported(self, "close panes")

    async def focus_pane(self, caller: Caller, pane: PaneAddress) -> None:
        raise unsupported(self, "move the focus to a pane")


class Tabs(Panes):
    @abstractmethod
    async def list_tabs(self, caller: Caller, session: str) -> list[Tab]:
        """In the order of their numbers."""

    async def create_tab(self, caller: Caller, session: str, opening: Opening) -> str:
        """Make a tab with a shell, named `opening.title` if that is set, and return its id."""
        raise unsupported(self, "create tabs")

    async def rename_tab(self, caller: Caller, tab: Tab, name: str) -> None:
        raise unsupported(self, "rename tabs")

    async def move_tab(self, caller: Caller, tab: Tab, number: int) -> None:
        """`number` is that of another tab in the session."""
        raise unsupported(self, "move tabs")

    async def delete_tab(self, caller: Caller, tab: Tab, last: bool, force: bool) -> None:
        """`last` says that it is the session's only tab, and `force` that the user insists."""
        raise unsupported(self, "delete tabs")


class Actions(Panes):
    @abstractmethod
    async def act(self, caller: Caller, session: str, action: str, number: int | None) -> None:
        """`action` is one of `ACTIONS`; `number` is set for `goto-window` alone."""


class Preview(Struct, frozen=True, kw_only=True):
    subject: str
    """An absolute path, or a URL."""
    is_url: bool = False
    ai: bool = False
    """Hand it to the terminal's assistant instead."""
    message: str | None = None


class Previews(Terminal):
    """A terminal with viewers of its own. Others show a pager, through `Panes.open_pane`."""

    @abstractmethod
    async def preview(self, caller: Caller, where: Placement, what: Preview) -> PaneAddress | None:
        """Returns the pane that shows it, if that is known."""


class Notice(Struct, frozen=True, kw_only=True):
    """Both texts are the user's."""

    title: str
    message: str
    failed: bool = False
    pane: PaneAddress | None = None
    """The pane that it is about, which may have closed."""


class Notices(Terminal):
    @abstractmethod
    async def notify(self, caller: Caller, notice: Notice) -> bool:
        """Show it without taking the focus. False if nobody is there to see it."""

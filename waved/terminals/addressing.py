"""From what a user wrote to exactly one pane, session or tab, or an error that says why not."""

from collections.abc import Iterable

from msgspec import convert
from msgspec.structs import replace

from waved.terminals.base import Caller, PaneAddress, Placement
from waved.terminals.capabilities import Location, Panes, Tabs, require
from waved_protocol.errors import WavedError
from waved_protocol.messages.panes import Pane, Tab
from waved_protocol.text import printable

THIS = "this"


def placement_of(request: object) -> Placement:
    """From any request that has a placement's fields."""
    return convert(request, Placement, from_attributes=True)


def pane_id(written: str) -> int | str:
    """A pane's id as addresses and events hold it: a number, unless its terminal uses words."""
    return (
        int(written) if written.isascii() and written.isdigit() and len(written) < 19 else written
    )


def parse_address(written: str) -> PaneAddress:
    terminal, _, rest = written.partition(":")
    session, _, pane = rest.rpartition(":")
    if not (terminal and session and pane):
        raise WavedError(
            "bad_request",
            f"{written!r} is not a pane; write TERMINAL:SESSION:PANE as `wavectl pane list` "
            "prints it, or `this`",
        )
    # With `%`, as in $TMUX_PANE.
    return PaneAddress(terminal, session, pane_id(pane.removeprefix("%")))


def terminal_of(target: str | None) -> str | None:
    """The terminal that a pane's address names, if it is an address."""
    return None if target is None or target == THIS else parse_address(target).terminal


def no_such_pane(pane: PaneAddress) -> WavedError:
    return WavedError("not_found", f"there is no pane {printable(str(pane))}")


async def _locate_this(terminal: Panes, caller: Caller) -> Location:
    if here := await terminal.locate(caller):
        return here
    raise WavedError("not_found", f"`this` needs a caller inside terminal {terminal.name}")


async def resolve_pane(terminal: Panes, caller: Caller, written: str) -> PaneAddress:
    if written == THIS:
        return (await _locate_this(terminal, caller)).pane
    pane = parse_address(written)
    if pane.terminal != terminal.name:
        raise WavedError("bad_request", f"{written!r} is not a pane of terminal {terminal.name}")
    return pane


async def find_pane(terminal: Panes, caller: Caller, address: PaneAddress) -> Pane:
    for pane in await terminal.list_panes(caller, address.session):
        if pane.pane_id == address.pane_id:
            return pane
    raise no_such_pane(address)


async def resolve_session(terminal: Panes, caller: Caller, written: str | None) -> str:
    """The session named, else the caller's, else the only one that is a person's."""
    if written is None and (here := await terminal.locate(caller)):
        return here.pane.session
    sessions = await terminal.sessions(caller)
    if written is not None and written in sessions:
        return written
    if not sessions:
        raise WavedError("unavailable", f"terminal {terminal.name} has no session")
    if written is not None:
        message = f"terminal {terminal.name} has no session {written!r}; it has {_some(sessions)}"
        raise WavedError("not_found", message)
    sessions = [name for name in sessions if not terminal.made_session(name)] or sessions
    if len(sessions) > 1:
        message = f"choose a session of terminal {terminal.name} with --session: {_some(sessions)}"
        raise WavedError("ambiguous", message)
    return sessions[0]


def match_tab(tabs: list[Tab], written: str) -> Tab:
    """An id wins, so that every tab can be reached. A number and a name may not disagree."""
    matches = [tab for tab in tabs if tab.id == written] or [
        tab for tab in tabs if written in (tab.name, str(tab.number))
    ]
    if not matches:
        raise WavedError("not_found", f"there is no tab {written!r}; the tabs are {_tabs(tabs)}")
    if len(matches) > 1:
        message = f"{written!r} matches {len(matches)} tabs: {_tabs(matches)}; name one by its id"
        raise WavedError("ambiguous", message)
    return matches[0]


async def resolve_tab(terminal: Tabs, caller: Caller, session: str | None, written: str) -> Tab:
    if written == THIS:
        here = await _locate_this(terminal, caller)
        if session not in (None, here.pane.session):
            message = f"`this` is in session {here.pane.session!r}, not in {session!r}"
            raise WavedError("bad_request", message)
        session, written = here.pane.session, here.tab or THIS
    session = await resolve_session(terminal, caller, session)
    return match_tab(await terminal.list_tabs(caller, session), written)


async def pin_placement(terminal: Panes, caller: Caller, wanted: Placement) -> Placement:
    """Make a placement independent of its caller and of later renaming and reordering.

    With no tab, target, position or size it is returned as it is. Otherwise `session` is set,
    `tab` is an id, and `target` is a pane's id, as text. `target` stays unset only where a tab
    alone was named: the terminal then splits a pane of its choice in that tab.
    """
    if wanted == Placement(session=wanted.session):
        return wanted
    tab = None
    written = wanted.target if wanted.target is not None or wanted.tab is not None else THIS
    if written == THIS and wanted.target is None and not await terminal.locate(caller):
        raise WavedError("bad_request", "--position and --size need a --target or a --tab")
    target = None if written is None else await resolve_pane(terminal, caller, written)
    if target and wanted.session not in (None, target.session):
        raise WavedError("bad_request", f"pane {target} is not in session {wanted.session!r}")
    if wanted.tab is not None:
        tabs = require(terminal, Tabs, "choose a tab")
        session = target.session if target else wanted.session
        tab = await resolve_tab(tabs, caller, session, wanted.tab)
        wanted = replace(wanted, session=tab.session, tab=tab.id)
    if target is None:
        return wanted
    pane = await find_pane(terminal, caller, target)
    if tab and pane.tab != tab.id:
        raise WavedError("bad_request", f"pane {target} is not in tab {_tabs([tab])}")
    return replace(wanted, session=pane.session, tab=pane.tab, target=str(pane.pane_id))


def _some(names: Iterable[str]) -> str:
    return ", ".join(map(repr, names))


def _tabs(tabs: list[Tab]) -> str:
    return ", ".join(f"{tab.number} {tab.name!r} (id {tab.id})" for tab in tabs)

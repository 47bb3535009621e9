"""Which terminal a request means."""

import asyncio
from contextlib import suppress

from waved.terminals.addressing import resolve_pane, terminal_of
from waved.terminals.base import Affinity, Caller, PaneAddress, Terminal
from waved.terminals.capabilities import Panes, require
from waved.terminals.registry import Terminals
from waved_protocol.errors import WavedError


async def reachable(terminals: Terminals, caller: Caller, session: str | None) -> list[Panes]:
    """The terminals that have `session` now, or any session."""

    async def has_it(terminal: Panes) -> bool:
        with suppress(WavedError):
            sessions = await terminal.sessions(caller)
            return bool(sessions) if session is None else session in sessions
        return False

    await terminals.around(caller)
    drivable = [terminal for terminal in terminals if isinstance(terminal, Panes)]
    answers = await asyncio.gather(*map(has_it, drivable))
    found = [terminal for terminal, answer in zip(drivable, answers, strict=True) if answer]
    if session is not None and not found:
        raise WavedError("not_found", f"no connected terminal has a session {session!r}")
    return found


async def choose_terminal(
    terminals: Terminals, caller: Caller, name: str | None, session: str | None
) -> Terminal:
    """The one named, else the caller's, else the only one that could be meant."""
    around, affinity = await terminals.around(caller)
    if name is not None:
        return terminals.get(name)
    if affinity >= Affinity.INSIDE:
        return around
    candidates = await reachable(terminals, caller, session)
    if not candidates:
        raise WavedError("unavailable", "no terminal is connected; `wavectl doctor` says why")
    if len(candidates) > 1:
        names = ", ".join(terminal.name for terminal in candidates)
        raise WavedError("ambiguous", f"choose a terminal with --on: {names}")
    return candidates[0]


async def choose_pane(
    terminals: Terminals, caller: Caller, written: str
) -> tuple[Panes, PaneAddress]:
    around, affinity = await terminals.around(caller)
    name = terminal_of(written)
    if name is None and affinity < Affinity.INSIDE:
        raise WavedError("not_found", "`this` needs a caller inside a terminal that waved knows")
    terminal = require(terminals.get(name) if name else around, Panes, "drive panes")
    return terminal, await resolve_pane(terminal, caller, written)

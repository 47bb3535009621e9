"""The requests that drive panes and arrange tabs."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any
from weakref import WeakValueDictionary

from msgspec.structs import replace

from waved.daemon.feature import Feature, handles
from waved.daemon.peer import Peer
from waved.delegation.service import Delegations
from waved.panes import checks
from waved.panes.finding import choose_pane, choose_terminal, reachable
from waved.terminals.addressing import (
    match_tab,
    parse_address,
    pin_placement,
    placement_of,
    resolve_session,
    resolve_tab,
    terminal_of,
)
from waved.terminals.base import Caller, PaneAddress, Terminal
from waved.terminals.capabilities import Actions, Panes, Tabs, require
from waved_protocol.errors import WavedError
from waved_protocol.messages import panes as messages
from waved_protocol.messages.base import Done
from waved_protocol.messages.panes import FromCaller, InSession, Pane, Tab

if TYPE_CHECKING:
    from waved.daemon.daemon import Daemon


# Even a wait with no timeout has to ask the terminal once.
SHORTEST_WAIT = 0.25


def _caller(request: FromCaller[Any], peer: Peer) -> Caller:
    return Caller(peer.pid, request.env)


def _turn(peer: Peer, pane: str) -> asyncio.Lock:
    """Keeps a client's pipelined requests for one pane in their order."""
    locks = peer.memo.setdefault("pane_turns", WeakValueDictionary())
    lock: asyncio.Lock = locks.setdefault(pane, asyncio.Lock())
    return lock


def _needs_force(what: str) -> WavedError:
    message = f"{what} is the last of its session, which would end with it; --force does that"
    return WavedError("conflict", message)


class PaneRequests(Feature):
    name = "panes"

    def __init__(self, daemon: Daemon) -> None:
        super().__init__(daemon)
        self.drivers: list[Callable[[Peer, str, PaneAddress | None], None]] = []
        """Told who is about to change a terminal: one pane's input, or with `None` its layout."""

    def _changing(self, peer: Peer, terminal: Panes, pane: PaneAddress | None = None) -> None:
        """Comes before every change. Typing into a shell would let a reading agent do anything."""
        self.daemon.feature(Delegations).refuse_reader(peer, "it can only look at panes")
        self.driving(peer, terminal, pane)

    def driving(self, peer: Peer, terminal: Terminal, pane: PaneAddress | None = None) -> None:
        for driver in self.drivers:
            driver(peer, terminal.name, pane)

    async def _choose[T: Panes](
        self, request: InSession[Any], caller: Caller, capability: Callable[..., T], what: str
    ) -> T:
        chosen = await choose_terminal(self.daemon.terminals, caller, request.on, request.session)
        return require(chosen, capability, what)

    def _with_job[P: Pane](self, pane: P) -> P:
        return replace(
            pane, job=self.daemon.terminals.jobs_by_pane.get(parse_address(pane.address))
        )

    @handles(messages.ListPanes, writes=False)
    async def list_panes(self, request: messages.ListPanes, peer: Peer) -> messages.PaneList:
        caller, session = _caller(request, peer), request.session
        if request.tab is not None:
            tabs = await self._choose(request, caller, Tabs, "list tabs")
            tab = await resolve_tab(tabs, caller, session, request.tab)
            panes = [p for p in await tabs.list_panes(caller, tab.session) if p.tab == tab.id]
        elif request.on is not None:
            terminal = await self._choose(request, caller, Panes, "list panes")
            session = (
                session if session is None else await resolve_session(terminal, caller, session)
            )
            panes = await terminal.list_panes(caller, session)
        else:
            terminals = await reachable(self.daemon.terminals, caller, session)
            panes = [pane for each in terminals for pane in await each.list_panes(caller, session)]
        return messages.PaneList([self._with_job(pane) for pane in panes])

    @handles(messages.ReadPane, writes=False)
    async def read_pane(self, request: messages.ReadPane, peer: Peer) -> messages.Screen:
        if request.last_command and request.scrollback:
            raise WavedError("bad_request", "ask for scrollback or for the last command, not both")
        caller = _caller(request, peer)
        async with _turn(peer, request.pane):
            terminal, pane = await choose_pane(self.daemon.terminals, caller, request.pane)
            if request.last_command:
                return self._with_job(await terminal.read_last_command(caller, pane))
            return self._with_job(await terminal.read_pane(caller, pane, request.scrollback))

    @handles(messages.SendPane, writes=False)
    async def send_pane(self, request: messages.SendPane, peer: Peer) -> Done:
        caller, keys = _caller(request, peer), checks.keys_to_press(request)
        async with _turn(peer, request.pane):
            terminal, pane = await choose_pane(self.daemon.terminals, caller, request.pane)
            self._changing(peer, terminal, pane)
            if request.signal is None:
                await terminal.send(caller, pane, request.text, keys)
            else:
                await terminal.signal_pane(caller, pane, checks.signal_name(request.signal))
        return Done()

    @handles(messages.WaitPane)
    def wait_pane(self, request: messages.WaitPane, peer: Peer) -> asyncio.Task[messages.Waited]:
        """A task, so that it ends with its client. The reply follows the commit of its event."""

        async def wait() -> messages.Waited:
            caller = _caller(request, peer)
            async with _turn(peer, request.pane):
                terminal, pane = await choose_pane(self.daemon.terminals, caller, request.pane)
            with suppress(TimeoutError):
                async with asyncio.timeout(max(request.timeout, SHORTEST_WAIT)):
                    return messages.Waited(True, await terminal.wait_idle(caller, pane))
            return messages.Waited(False)

        return asyncio.create_task(wait())

    @handles(messages.OpenPane, writes=False)
    async def open_pane(self, request: messages.OpenPane, peer: Peer) -> messages.Opened:
        caller = _caller(request, peer)
        opening = checks.opening(request.argv, request.cwd, request.env, request.focus)
        request.on = request.on or terminal_of(request.target)
        terminal = await self._choose(request, caller, Panes, "open panes")
        where = await pin_placement(terminal, caller, placement_of(request))
        where = replace(where, session=await resolve_session(terminal, caller, where.session))
        self._changing(peer, terminal)
        pane = await terminal.open_pane(caller, where, opening)
        self.driving(peer, terminal, pane)
        return messages.Opened(str(pane))

    @handles(messages.ClosePane, writes=False)
    async def close_pane(self, request: messages.ClosePane, peer: Peer) -> Done:
        caller = _caller(request, peer)
        async with _turn(peer, request.pane):
            terminal, pane = await choose_pane(self.daemon.terminals, caller, request.pane)
            if not request.force:
                panes = await terminal.list_panes(caller, pane.session)
                if [each.pane_id for each in panes] == [pane.pane_id]:
                    raise _needs_force(f"pane {pane}")
            self._changing(peer, terminal)
            await terminal.close_pane(caller, pane)
        return Done()

    @handles(messages.FocusPane, writes=False)
    async def focus_pane(self, request: messages.FocusPane, peer: Peer) -> Done:
        caller = _caller(request, peer)
        terminal, pane = await choose_pane(self.daemon.terminals, caller, request.pane)
        self._changing(peer, terminal)
        await terminal.focus_pane(caller, pane)
        return Done()

    @handles(messages.RunAction, writes=False)
    async def run_action(self, request: messages.RunAction, peer: Peer) -> Done:
        caller = _caller(request, peer)
        terminal = await self._choose(request, caller, Actions, "run actions")
        checks.check_action(request)
        session = await resolve_session(terminal, caller, request.session)
        self._changing(peer, terminal)
        await terminal.act(caller, session, request.action, request.number)
        return Done()

    @handles(messages.ListTabs, writes=False)
    async def list_tabs(self, request: messages.ListTabs, peer: Peer) -> messages.TabList:
        caller = _caller(request, peer)
        terminal = await self._choose(request, caller, Tabs, "list tabs")
        session = await resolve_session(terminal, caller, request.session)
        return messages.TabList(await terminal.list_tabs(caller, session))

    @handles(messages.CreateTab, writes=False)
    async def create_tab(self, request: messages.CreateTab, peer: Peer) -> Tab:
        caller = _caller(request, peer)
        opening = checks.opening((), request.cwd, request.env, request.focus)
        opening = replace(opening, title=request.name and checks.tab_name(request.name))
        terminal = await self._choose(request, caller, Tabs, "create tabs")
        session = await resolve_session(terminal, caller, request.session)
        self._changing(peer, terminal)
        created = await terminal.create_tab(caller, session, opening)
        return match_tab(await terminal.list_tabs(caller, session), created)

    @handles(messages.RenameTab, writes=False)
    async def rename_tab(self, request: messages.RenameTab, peer: Peer) -> Tab:
        caller, name = _caller(request, peer), checks.tab_name(request.name)
        terminal = await self._choose(request, caller, Tabs, "rename tabs")
        tab = await resolve_tab(terminal, caller, request.session, request.tab)
        self._changing(peer, terminal)
        await terminal.rename_tab(caller, tab, name)
        return match_tab(await terminal.list_tabs(caller, tab.session), tab.id)

    @handles(messages.MoveTab, writes=False)
    async def move_tab(self, request: messages.MoveTab, peer: Peer) -> Tab:
        caller = _caller(request, peer)
        terminal = await self._choose(request, caller, Tabs, "move tabs")
        tab = await resolve_tab(terminal, caller, request.session, request.tab)
        numbers = [each.number for each in await terminal.list_tabs(caller, tab.session)]
        if request.number not in numbers:
            message = f"no tab has the number {request.number}; they are {str(numbers)[1:-1]}"
            raise WavedError("not_found", message)
        if request.number != tab.number:
            self._changing(peer, terminal)
            await terminal.move_tab(caller, tab, request.number)
        return match_tab(await terminal.list_tabs(caller, tab.session), tab.id)

    @handles(messages.DeleteTab, writes=False)
    async def delete_tab(self, request: messages.DeleteTab, peer: Peer) -> Done:
        caller = _caller(request, peer)
        terminal = await self._choose(request, caller, Tabs, "delete tabs")
        tab = await resolve_tab(terminal, caller, request.session, request.tab)
        last = len(await terminal.list_tabs(caller, tab.session)) == 1
        if last and not request.force:
            raise _needs_force(f"tab {tab.number} {tab.name!r}")
        self._changing(peer, terminal)
        await terminal.delete_tab(caller, tab, last, request.force)
        return Done()


FEATURE = PaneRequests

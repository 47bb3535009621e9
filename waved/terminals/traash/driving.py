"""Listing, reading, typing into and arranging the panes of traa.sh."""

import asyncio
import contextlib
import os
import signal
from collections.abc import Sequence

from waved.terminals.addressing import no_such_pane, resolve_session
from waved.terminals.base import Caller, PaneAddress, Placement
from waved.terminals.capabilities import Actions, Location, Opening, Tabs, unsupported
from waved.terminals.foreground import at_prompt, signal_group
from waved.terminals.screens import command_screen, screen_of
from waved.terminals.traash import opening
from waved.terminals.traash.census import Census
from waved.terminals.traash.command_output import checked_text, may_have_holes
from waved.terminals.traash.processes import process
from waved.terminals.traash.session import Session
from waved.terminals.traash.terminal import TraashTerminal
from waved.terminals.traash.typed_line import typed_line
from waved.terminals.tracker import PaneTracker
from waved_protocol.errors import WavedError
from waved_protocol.keys import KEYS, SIGNAL_KEYS
from waved_protocol.messages.panes import CursorPosition, Pane, Screen, Tab
from waved_protocol.traash.payloads import PaneView, State

# The server's own tick. Nothing announces that a process which is not our child has let go.
_PROCESS_CHECK = 0.05


def _cursor(state: State) -> CursorPosition | None:
    return next((CursorPosition(view.cursor.x, view.cursor.y) for view in state.panes), None)


async def _until_prompt_or_mark(session: Session, tracker: PaneTracker, pid: int) -> None:
    """For a shell without integration, and for marks that came before waved did or were lost."""
    pause = _PROCESS_CHECK
    while session.open and not tracker.sure:
        if process(pid) is None or await asyncio.to_thread(at_prompt, pid):
            with contextlib.suppress(WavedError):  # The session may have ended with the pane.
                await session.listing()  # Brings the marks of that prompt, if it has any.
            if not tracker.sure:
                tracker.found_idle()
            return
        await asyncio.sleep(pause)
        pause = min(pause * 1.1, 1.0)


class Traash(TraashTerminal, Tabs, Actions):
    async def locate(self, caller: Caller) -> Location | None:
        if not self.mux.connected:
            return None
        async with self.mux.request() as census:
            if (shell := census.shells.above(caller.pid)) is None:
                return None
            if census.find(shell) is None:
                await census.roster.refresh()
                await census.identify([shell], insist=True)
            if (found := census.find(shell)) is None:
                return None
            session, pane_id = found
            pane = session.layout.panes[pane_id]
            if pane.window is None:
                await session.look()
            return Location(session.address(pane_id), opening.tab_id(pane.window))

    async def list_panes(self, caller: Caller, session: str | None) -> list[Pane]:
        names = await self.sessions(caller) if session is None else [session]
        lists = await asyncio.gather(*(self._panes_of(name, session is None) for name in names))
        return [pane for panes in lists for pane in panes]

    async def _panes_of(self, name: str, may_have_ended: bool) -> list[Pane]:
        try:
            async with self.session(name) as (census, session):
                state = await self._survey(census, session)
                return [self._describe(session, key, state) for key in sorted(session.layout.panes)]
        except WavedError as error:
            if may_have_ended and error.code == "not_found":
                return []
            raise

    async def _survey(self, census: Census, session: Session) -> State:
        """The active window, with the other windows' panes brought up to date too."""
        state = await session.look()
        if len(session.layout.panes) > len(state.panes) or census.doubts(session):
            await census.identify()
        return state

    def _describe(self, session: Session, pane_id: int, state: State) -> Pane:
        if pane_id not in session.layout.panes:
            raise no_such_pane(session.address(pane_id))
        pane, tracker = session.layout.panes[pane_id], session.layout.trackers[pane_id]
        active = None if pane.window == state.window.id else False
        if active is None and len(session.layout.in_window(pane.window)) == 1:
            active = True
        return Pane(
            address=str(session.address(pane_id)),
            terminal=self.name,
            session=session.name,
            pane_id=pane_id,
            tab=opening.tab_id(pane.window),
            title=tracker.state.title,
            cwd=tracker.state.cwd,
            cols=pane.cols,
            rows=pane.rows,
            active=active,
            exit_code=tracker.state.exit_code,
            busy=tracker.busy if tracker.state.integrated else None,
        )

    async def read_pane(self, caller: Caller, pane: PaneAddress, scrollback: int) -> Screen:
        async with self.session(pane.session) as (census, session):
            pane_id = await self.existing(census, session, pane)
            state = await session.look(pane_id, scrollback)
            if not state.panes:
                await census.identify()
                tab = self._describe(session, pane_id, state).tab
                action = f"goto-window {opening.window_id(tab)}" if tab else "next-window"
                message = (
                    f"{pane} is in a background tab, and traa.sh shows only the active one; "
                    f"switch to it with the action `{action}`, or read its --last-command"
                )
                raise WavedError("unsupported", message)
            text = state.panes[0].text.rstrip("\n")
            return screen_of(self._describe(session, pane_id, state), text, _cursor(state))

    async def read_last_command(self, caller: Caller, pane: PaneAddress) -> Screen:
        async with self.session(pane.session) as (census, session):
            pane_id = await self.existing(census, session, pane)
            tracker = session.layout.tracker(pane_id)
            state = await session.look(pane_id)
            command = tracker.last_command()
            if command and may_have_holes(command):
                view = await self._longest_view(session, pane_id) if state.panes else None
                text = checked_text(command, view, tracker.lines_since_command) if view else None
                command = command._replace(text=text or command.text, complete=text is not None)
            return command_screen(self._describe(session, pane_id, state), command, _cursor(state))

    async def _longest_view(self, session: Session, pane_id: int) -> PaneView | None:
        for lines in (5000, 1000):
            try:
                return next(iter((await session.look(pane_id, lines)).panes), None)
            except WavedError as error:
                if error.code != "unsupported":
                    raise
        return None

    async def send(self, caller: Caller, pane: PaneAddress, text: str, keys: Sequence[str]) -> None:
        async with self.session(pane.session, writing=True) as (census, session):
            pane_id = await self.existing(census, session, pane)
        async with session.driving:
            await session.type(pane_id, os.fsencode(text + "".join(KEYS[key] for key in keys)))

    async def signal_pane(self, caller: Caller, pane: PaneAddress, name: str) -> None:
        async with self.session(pane.session, writing=True) as (census, session):
            shell = await self.shell_of(census, session, pane)
        if shell is None or shell.foreground_group <= 0:
            if name not in SIGNAL_KEYS:
                raise unsupported(self, f"reach the processes of {pane} to send SIG{name}")
            return await self.send(caller, pane, SIGNAL_KEYS[name], ())
        return signal_group(pane, shell.foreground_group, name)

    async def wait_idle(self, caller: Caller, pane: PaneAddress) -> int | None:
        async with self.session(pane.session, writing=True) as (census, session):
            tracker = session.layout.tracker(await self.existing(census, session, pane))
        while True:
            await tracker.idle(or_unsure=True)
            if tracker.sure or not session.open or pane.pane_id not in session.layout.panes:
                break
            async with self.mux.request():
                await census.identify()
            known = session.layout.panes.get(int(pane.pane_id))
            if not (known and known.pid):
                await tracker.idle()
                break
            await _until_prompt_or_mark(session, tracker, known.pid)
            if not tracker.busy:
                break
        if not self.mux.connected:
            raise WavedError("unavailable", f"terminal {self.name}: {self.mux.problem}")
        return tracker.outcome

    async def open_pane(self, caller: Caller, where: Placement, opening: Opening) -> PaneAddress:
        line = b""
        if opening.argv or opening.cwd or opening.env:
            line = typed_line(opening.argv, opening.cwd, opening.env)
        session = await resolve_session(self, caller, where.session)
        return await self.open_typed(session, where, line)

    async def focus_pane(self, caller: Caller, pane: PaneAddress) -> None:
        async with self.session(pane.session, writing=True) as (census, session), session.driving:
            pane_id = await self.existing(census, session, pane)
            window = session.layout.panes[pane_id].window
            state = await (opening.go_to_window(session, window) if window else session.look())
            await opening.focus(session, state, pane_id)

    async def close_pane(self, caller: Caller, pane: PaneAddress) -> None:
        async with self.session(pane.session, writing=True) as (census, session):
            await self._close(census, session, pane)

    async def _close(self, census: Census, session: Session, pane: PaneAddress) -> None:
        shell = await self.hang_up(census, session, pane)
        for _ in range(round(1 / _PROCESS_CHECK)):
            await asyncio.sleep(_PROCESS_CHECK)
            if not census.shells.get(shell.pid):
                break
        else:
            os.kill(shell.pid, signal.SIGKILL)
            await asyncio.sleep(_PROCESS_CHECK)
        await census.roster.refresh()
        census.drop_dead()

    async def list_tabs(self, caller: Caller, session: str) -> list[Tab]:
        async with self.session(session) as (census, joined):
            active = (await self._survey(census, joined)).window.id
            return [
                Tab(
                    terminal=self.name,
                    session=joined.name,
                    id=f"@{window}",
                    number=window,
                    name=name,
                    active=window == active,
                )
                for window, name in sorted(joined.saved.layout.windows.items())
            ]

    async def create_tab(self, caller: Caller, session: str, opening: Opening) -> str:
        if opening.title is not None:
            raise unsupported(self, "name a tab")
        pane = await self.open_pane(caller, Placement(session), opening)
        async with self.session(session) as (_, joined):
            if known := joined.layout.panes.get(int(pane.pane_id)):
                return f"@{known.window}"
        raise no_such_pane(pane)

    async def delete_tab(self, caller: Caller, tab: Tab, last: bool, force: bool) -> None:
        async with self.session(tab.session, writing=True) as (census, session):
            window = (await self._survey(census, session)).window.id
            if tab.number != window and session.layout.in_window(None):
                raise unsupported(self, f"tell which panes are in tab {tab.id}; go to it first")
            panes = map(session.address, session.layout.in_window(tab.number))
            await asyncio.gather(*(self._close(census, session, pane) for pane in panes))

    async def act(self, caller: Caller, session: str, action: str, number: int | None) -> None:
        async with self.session(session, writing=True) as (_, joined), joined.driving:
            state = await opening.act(joined, action, number)
            if (
                number is not None
                and number != state.window.id
                and str(number) != state.window.name
            ):
                raise WavedError("not_found", f"session {session!r} has no window {number}")

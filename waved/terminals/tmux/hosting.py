"""New tmux panes, for people and for runners. They open in the background unless asked."""

import contextlib
from collections.abc import Sequence

from msgspec.structs import replace

from waved.terminals.addressing import pin_placement
from waved.terminals.base import Caller, PaneAddress, Placement
from waved.terminals.capabilities import Opening
from waved.terminals.tmux.control import literal
from waved.terminals.tmux.listing import PANES, PaneRow
from waved.terminals.tmux.terminal import TmuxTerminal
from waved_protocol.errors import WavedError

_SPLITS = {"right": "-h", "left": "-hb", "down": "-v", "up": "-vb"}
_RUNNER_TAB = "waved"


class Hosting(TmuxTerminal):
    async def place(self, caller: Caller, wanted: Placement) -> Placement:
        if wanted != Placement(session=wanted.session):
            return await pin_placement(self, caller, wanted)
        if wanted.session is not None:
            await self.session_id(wanted.session)
            return wanted
        if self.seat_session(caller) not in self.workspace.sessions:
            await self.server.current()
        session = self.workspace.sessions.get(self.seat_session(caller) or "")
        return replace(wanted, session=session and session.name)

    async def start_runner(self, argv: Sequence[str], placement: Placement) -> PaneAddress:
        try:
            row = await self.spawn(placement, Opening(argv=argv, cwd="/", title=_RUNNER_TAB))
        except WavedError as error:
            if error.code == "not_found" and placement == Placement(session=placement.session):
                raise WavedError("unavailable", error.message) from None
            raise
        client = self.server.client(row.session_id)
        # The runner decides how long a failure stays readable; a dead pane would stay for ever.
        client.tell("set-option", "-p", "-t", row.target, "remain-on-exit", "off")
        return await self._settled_address(row)

    async def abandon_runner(self, pane: PaneAddress) -> str | None:
        with contextlib.suppress(WavedError):
            screen = await self.read_pane(Caller(), pane, 0)
            await self.close_pane(Caller(), pane)
            return screen.text.rpartition("\n")[2] or None
        return "its pane closed at once"

    async def open_pane(self, caller: Caller, where: Placement, opening: Opening) -> PaneAddress:
        if where.session is None:
            where = await self.place(caller, where)
        return await self._settled_address(await self.spawn(where, opening))

    async def _settled_address(self, row: PaneRow) -> PaneAddress:
        """In a group of sessions, a new pane is known by the oldest of them."""
        await self.server.current(recheck=True)
        return self.address(row)

    async def spawn(self, where: Placement, opening: Opening) -> PaneRow:
        if where.session is None:
            await self.server.current(recheck=True)
            self.server.client()
            session_id = max(self.workspace.sessions.values(), key=lambda row: row.activity).id
        else:
            session_id = await self.session_id(where.session)
        if where.tab is None and where.target is None:
            command = ["new-window", "-t", f"{session_id}:"]
            command += ["-n", literal(opening.title)] if opening.title else []
        else:
            target = f"{session_id}:{where.tab or ''}"
            target += f".%{where.target}" if where.target else ""
            command = ["split-window", _SPLITS[where.position or "right"], "-t", target]
            command += ["-l", f"{where.size}%"] if where.size else []
        command += [] if opening.focus else ["-d"]
        command += ["-c", literal(opening.cwd)] if opening.cwd else []
        for name, value in opening.env.items():
            command += ["-e", f"{name}={value}"]
        command += ["-P", "-F", PANES.format, "--"]
        # tmux would hand a lone word to the user's shell, as a script.
        command += ["/bin/sh", "-c", 'exec "$0"'] if len(opening.argv) == 1 else []
        client = self.server.client(session_id)
        return PANES.parse(await client.ask((*command, *opening.argv)))[0]

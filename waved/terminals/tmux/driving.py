"""Reading from tmux panes, typing into them and waiting for them."""

import asyncio
import os
import re
import secrets
from collections.abc import Sequence

from waved.terminals.addressing import no_such_pane
from waved.terminals.base import Caller, PaneAddress
from waved.terminals.capabilities import unsupported
from waved.terminals.foreground import at_prompt, foreground_group, signal_group
from waved.terminals.screens import command_screen, screen_of
from waved.terminals.tmux.listing import PaneRow
from waved.terminals.tmux.pane import WatchedPane
from waved.terminals.tmux.terminal import TmuxTerminal
from waved_protocol.errors import WavedError
from waved_protocol.keys import KEYS, SIGNAL_KEYS
from waved_protocol.messages.panes import Pane, Screen

# Programs in a pane read their keys by tmux's terminfo entry, not by xterm's.
_KEYS = KEYS | {"Home": "\x1b[1~", "End": "\x1b[4~"}
_APPLICATION_KEYS = _KEYS | {
    arrow: KEYS[arrow].replace("[", "O") for arrow in ("Up", "Down", "Left", "Right")
}


class Driving(TmuxTerminal):
    async def list_panes(self, caller: Caller, session: str | None) -> list[Pane]:
        if session is not None:
            rows = await self.rows("-s", "-t", f"{await self.session_id(session)}:")
            return [self._describe(row) for row in rows]
        await self.server.connected()
        once: dict[int, PaneRow] = {}
        for row in sorted(await self.rows("-a"), key=lambda row: row.age):
            once.setdefault(row.id, row)
        return [self._describe(row) for row in once.values()]

    def _describe(self, row: PaneRow) -> Pane:
        watched = self.workspace.panes.get(row.id)
        return Pane(
            address=str(self.address(row)),
            terminal=self.name,
            session=row.session_name,
            pane_id=row.id,
            tab=row.window_id,
            title=row.title,
            cwd=row.cwd or None,
            cols=row.cols,
            rows=row.rows,
            active=row.active and row.window_active,
            busy=watched.busy if watched else None,
            exit_code=watched.tracker.state.exit_code if watched else None,
        )

    async def _watched(self, pane: PaneAddress) -> tuple[PaneRow, WatchedPane]:
        row = await self.row(pane)
        if not (row.id in self.workspace.panes and self.workspace.panes[row.id].pid == row.pid):
            await self.server.current(recheck=True)
        if row.id not in self.workspace.panes:
            raise no_such_pane(pane)
        return row, self.workspace.panes[row.id]

    async def read_pane(self, caller: Caller, pane: PaneAddress, scrollback: int) -> Screen:
        row = await self.row(pane)
        lines = await self.server.client(row.session_id).ask(
            ("capture-pane", "-p", "-J", "-S", str(-scrollback), "-t", row.target)
        )
        text = b"\n".join(line.rstrip(b" ") for line in lines).rstrip(b"\n")
        described = self._describe(row)
        if described.busy is None and foreground_group(row.pid):
            described.busy = not await asyncio.to_thread(at_prompt, row.pid)
        return screen_of(described, text.decode(errors="replace"), row.cursor)

    async def read_last_command(self, caller: Caller, pane: PaneAddress) -> Screen:
        row, watched = await self._watched(pane)
        return command_screen(self._describe(row), watched.tracker.last_command(), row.cursor)

    async def send(self, caller: Caller, pane: PaneAddress, text: str, keys: Sequence[str]) -> None:
        """Through a paste buffer: `send-keys` would drive copy mode, or all synchronized panes."""
        row, watched = await self._watched(pane)
        if row.dead:
            raise WavedError("unavailable", f"the program in {pane} has ended")
        if row.input_off:
            raise WavedError("denied", f"input to {pane} is turned off in tmux")
        table = _APPLICATION_KEYS if row.application_cursor else _KEYS
        typed = text + "".join(table[key] for key in keys)
        if "\0" in typed:
            raise WavedError("bad_request", "tmux cannot type a NUL character")
        client, buffer = self.server.client(row.session_id), f"waved-{secrets.token_hex(4)}"
        # From 3.7 on, control characters are pasted as visible text unless -S is given.
        usage = await client.ask(("list-commands", "paste-buffer"))
        flags = "-drS" if re.search(rb"\[-\w*S", b"".join(usage)) else "-dr"
        watched.sent(os.fsencode(typed))
        try:
            await client.ask(
                ("set-buffer", "-b", buffer, "--", typed),
                ("paste-buffer", flags, "-b", buffer, "-t", row.target),
            )
        except WavedError:
            client.tell("delete-buffer", "-b", buffer)
            raise

    async def signal_pane(self, caller: Caller, pane: PaneAddress, name: str) -> None:
        row = await self.row(pane)
        if not row.dead and (group := foreground_group(row.pid)):
            signal_group(pane, group, name)
        elif row.dead or name in SIGNAL_KEYS:
            await self.send(caller, pane, SIGNAL_KEYS.get(name, ""), ())
        else:
            raise unsupported(self, f"send SIG{name} on this system")

    async def wait_idle(self, caller: Caller, pane: PaneAddress) -> int | None:
        row, watched = await self._watched(pane)
        return None if row.dead else await watched.idle()

    async def close_pane(self, caller: Caller, pane: PaneAddress) -> None:
        row = await self.row(pane)
        await self.server.client().ask(("kill-pane", "-t", row.target))

    async def focus_pane(self, caller: Caller, pane: PaneAddress) -> None:
        """Also takes the person who last typed in the caller's session to the pane's."""
        row, here = await self.row(pane), self.seat_session(caller)
        holders = [each.session_id for each in await self.rows_of(row.id)]
        session_id = here if here in holders else row.session_id
        commands: list[tuple[str, ...]] = [
            ("select-window", "-t", f"{session_id}:{row.window_id}"),
            ("select-pane", "-t", row.target),
        ]
        people = [person for person in await self.people() if person.session_id == here]
        if people and here != session_id:
            person = max(people, key=lambda person: person.activity)
            commands.append(("switch-client", "-c", person.name, "-t", row.session_id))
        await self.server.client().ask(*commands)

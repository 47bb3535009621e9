"""What the parts of the tmux terminal share: the server, and where callers and panes are."""

import functools
import os
import shutil
import stat

from waved.terminals.addressing import no_such_pane
from waved.terminals.base import Affinity, Caller, PaneAddress, TerminalConfig, TerminalHost
from waved.terminals.capabilities import Location, Notice, Notices, Panes
from waved.terminals.tmux.config import Seat, TmuxConfig
from waved.terminals.tmux.control import status_literal
from waved.terminals.tmux.listing import CLIENTS, PANES, ClientRow, PaneRow
from waved.terminals.tmux.server import Server
from waved_protocol.errors import WavedError
from waved_protocol.messages.daemon import Finding, TerminalStatus
from waved_protocol.text import printable

NOTICE_MILLISECONDS = 4000
NOTICE_CHARACTERS = 300


class TmuxTerminal(Panes, Notices):
    config_type = TmuxConfig
    runs_inside_others = True
    absence = (
        "waved knows no tmux server yet; run this inside tmux, or add [terminals.tmux] with "
        'kind = "tmux" to the configuration'
    )

    def __init__(self, name: str, config: TerminalConfig, host: TerminalHost) -> None:
        super().__init__(name, config, host)
        assert isinstance(config, TmuxConfig)
        self.server = Server(name, config, host)
        self.workspace = self.server.workspace

    @classmethod
    def discover(cls, caller: Caller) -> TmuxConfig | None:
        seat = Seat.of(caller.env)
        return seat and _settings_for(seat, caller.env.get("PATH"))

    async def start(self) -> None:
        self.server.start()

    async def stop(self) -> None:
        await self.server.stop()

    async def settled(self) -> None:
        await self.server.current()

    def status(self) -> TerminalStatus:
        return TerminalStatus(
            name=self.name,
            kind="tmux",
            connected=bool(self.workspace.clients),
            sessions=[row.name for row in self.workspace.sessions.values()],
            problem=self.server.problem,
        )

    async def diagnose(self) -> list[Finding]:
        subject = f"terminal {self.name}"
        await self.server.current(recheck=True)
        findings = [
            Finding("warning", subject, f"session {name!r} is not watched: {reason}")
            for name, reason in self.server.skipped.items()
        ]
        if not self.workspace.clients:
            mend = "start tmux 3.2 or newer, or set this terminal's `socket` and `binary`"
            return [Finding("warning", subject, f"not connected: {self.server.problem}", mend)]
        panes = self.workspace.panes.values()
        summary = (
            f"tmux {self.server.version} on {self.server.path}: "
            f"{len(self.workspace.sessions)} session(s), {len(panes)} pane(s)"
        )
        findings.insert(0, Finding("ok", subject, summary))
        runners = self.host.runner_panes()
        if not any(p.tracker.state.integrated for p in panes if p.address not in runners):
            message = (
                "no shell has marked a command yet; without marks there is no command_finished"
            )
            mend = "load `wavectl shell-init` in your shell's rc file"
            findings.append(Finding("warning", subject, message, mend))
        if await self.server.look(("show-options", "-sv", "focus-events")) == [b"on"]:
            message = (
                "focus-events is on, and tmux counts waved as a focused client: a program is not "
                "told when your terminal's window loses the focus"
            )
            mend = "to spare a session, leave it out of this terminal's `sessions`"
            findings.append(Finding("warning", subject, message, mend))
        return findings

    def seat(self, caller: Caller) -> Seat | None:
        """The caller's seat if it is in this server, and not in an earlier one on its socket."""
        seat = Seat.of(caller.env)
        here = seat and (seat.socket, seat.server_pid) == (self.server.path, self.server.pid)
        return seat if here else None

    def affinity(self, caller: Caller) -> Affinity:
        seat = Seat.of(caller.env)
        return Affinity.INSIDE if seat and seat.socket == self.server.path else Affinity.NONE

    def seat_session(self, caller: Caller) -> str | None:
        """The id of the caller's session. Its variables are stale if its pane has been moved."""
        if (seat := self.seat(caller)) is None:
            return None
        pane = None if seat.pane is None else self.workspace.panes.get(seat.pane)
        if pane and pane.sessions and seat.session_id not in pane.sessions:
            return pane.sessions[0]
        return seat.session_id

    async def locate(self, caller: Caller) -> Location | None:
        await self.server.connected()
        seat, session_id = self.seat(caller), self.seat_session(caller)
        if seat is None or seat.pane is None:
            return None
        for row in await self.rows_of(seat.pane):
            if row.session_id == session_id:
                return Location(PaneAddress(self.name, row.session_name, row.id), row.window_id)
        return None

    async def sessions(self, caller: Caller) -> list[str]:
        await self.server.connected()
        return self.status().sessions

    async def session_id(self, name: str) -> str:
        await self.server.connected()
        if (session_id := self.workspace.session_id(name)) is None:
            raise WavedError("not_found", f"terminal {self.name} has no session {name!r}")
        return session_id

    async def rows(self, *options: str) -> list[PaneRow]:
        """Panes as they are now, in the watched sessions."""
        rows = PANES.parse(await self.server.look(PANES.command(*options)))
        return [row for row in rows if row.session_id in self.workspace.sessions]

    async def rows_of(self, pane_id: int) -> list[PaneRow]:
        return await self.rows("-a", "-f", f"#{{==:#{{pane_id}},%{pane_id:d}}}")

    async def row(self, pane: PaneAddress) -> PaneRow:
        """The pane, provided that the session in its address holds it."""
        await self.server.connected()
        rows = await self.rows_of(pane.pane_id) if isinstance(pane.pane_id, int) else []
        session_id = self.workspace.session_id(pane.session)
        for row in rows:
            if row.session_id == session_id or self.address(row) == pane:
                return row
        error = no_such_pane(pane)
        if rows:
            raise WavedError(error.code, f"{error}; did you mean {self.address(rows[0])}?")
        raise error

    def address(self, row: PaneRow) -> PaneAddress:
        watched = self.workspace.panes.get(row.id)
        if watched and row.session_id in watched.sessions:
            return watched.address
        return PaneAddress(self.name, row.session_name, row.id)

    async def people(self) -> list[ClientRow]:
        clients = CLIENTS.parse(await self.server.look(CLIENTS.command()))
        return [client for client in clients if not client.observer]

    async def notify(self, caller: Caller, notice: Notice) -> bool:
        """Show a message in the status line of everyone who is attached, in any session."""
        text = f"{notice.title}: {notice.message}" if notice.title else notice.message
        message = status_literal(printable(" ".join(text.split("\n")), NOTICE_CHARACTERS))
        try:
            await self.server.connected()
            people = [person for person in await self.people() if not person.control]
            show = ("display-message", "-d", str(NOTICE_MILLISECONDS), "-c")
            for person in people:
                await self.server.client().ask((*show, person.name, "--", message))
        except WavedError:
            # Also tmux 3.2, which cannot aim a message at a client.
            return False
        return bool(people)


@functools.lru_cache(maxsize=64)
def _settings_for(seat: Seat, search_path: str | None) -> TmuxConfig | None:
    try:
        status = os.stat(seat.socket)
    except OSError:
        return None
    if not stat.S_ISSOCK(status.st_mode) or status.st_uid != os.getuid():
        return None
    # A service's PATH often lacks the tmux that the user runs, and versions do not mix.
    program = shutil.which("tmux", path=search_path) or ""
    return TmuxConfig(socket=seat.socket, binary=program if os.path.isabs(program) else "tmux")

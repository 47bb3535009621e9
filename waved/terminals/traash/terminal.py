"""traa.sh as the daemon sees it: its events, its health, and panes for runners."""

import contextlib
import os
import signal
from collections.abc import AsyncIterator, Sequence

from waved.terminals.addressing import no_such_pane, pin_placement
from waved.terminals.base import (
    Affinity,
    Caller,
    PaneAddress,
    Placement,
    TerminalConfig,
    TerminalHost,
)
from waved.terminals.capabilities import Panes, unsupported
from waved.terminals.traash import opening
from waved.terminals.traash.affinity import caller_affinity
from waved.terminals.traash.census import Census
from waved.terminals.traash.config import TraashConfig
from waved.terminals.traash.doctor import findings
from waved.terminals.traash.mux import Mux
from waved.terminals.traash.processes import Process
from waved.terminals.traash.roster import RUNNER_SESSION
from waved.terminals.traash.session import Session
from waved.terminals.traash.typed_line import typed_line
from waved_protocol.errors import WavedError
from waved_protocol.messages.daemon import Finding, TerminalStatus
from waved_protocol.text import printable
from waved_protocol.traash.frames import Role


class TraashTerminal(Panes):
    config_type = TraashConfig
    implied_name = "traash"
    runs_inside_others = True
    # A new pane uses up one of the server's 256 hooks, so a runner keeps its own for good.
    linger = None
    linger_after_failure = None
    # Scrollback makes a session too large for traa.sh's own client to attach to.
    alternate_screen = True

    def __init__(self, name: str, config: TerminalConfig, host: TerminalHost) -> None:
        super().__init__(name, config, host)
        assert isinstance(config, TraashConfig)
        self.settings = config
        self.mux = Mux(name, config, host)

    async def start(self) -> None:
        self.mux.start()

    async def stop(self) -> None:
        await self.mux.stop(release=False)

    async def remove(self) -> None:
        await self.mux.stop(release=True)

    async def settled(self) -> None:
        await self.mux.settled.wait()

    def status(self) -> TerminalStatus:
        roster = self.mux.roster if self.mux.connected else None
        problems = sorted(roster.problems.items()) if roster else []
        unjoined = "; ".join(f"session {printable(name)}: {why}" for name, why in problems)
        return TerminalStatus(
            name=self.name,
            kind="traash",
            connected=self.mux.connected,
            sessions=sorted(each.name for each in roster.sessions.values()) if roster else [],
            problem=self.mux.problem or unjoined or None,
        )

    async def diagnose(self) -> list[Finding]:
        with contextlib.suppress(WavedError):
            await self.sessions(Caller())
        return findings(self.name, self.settings, self.mux, self.host.runner_panes())

    def affinity(self, caller: Caller) -> Affinity:
        roster = self.mux.roster if self.mux.connected else None
        return caller_affinity(caller, roster, self.settings.takes_jobs)

    async def sessions(self, caller: Caller) -> list[str]:
        async with self.mux.request() as census:
            await census.roster.refresh()
        return self.status().sessions

    def made_session(self, name: str) -> bool:
        return bool(RUNNER_SESSION.fullmatch(name))

    @contextlib.asynccontextmanager
    async def session(
        self, name: str, writing: bool = False
    ) -> AsyncIterator[tuple[Census, Session]]:
        """A session that is known to exist: asking about one that has ended reads freed memory."""
        async with self.mux.request() as census:
            session = await census.living_session(name)
            if writing and (self.settings.read_only or session.saved.role != Role.WRITE):
                raise WavedError("denied", f"terminal {self.name} may only read session {name!r}")
            yield census, session

    async def shell_of(self, census: Census, session: Session, pane: PaneAddress) -> Process | None:
        """The pane's first process, if the mux is on this machine. The pane must exist."""
        pane_id = await self.existing(census, session, pane)
        if session.layout.panes[pane_id].pid is None:
            await census.identify(insist=True)
        if pane_id not in session.layout.panes:
            raise no_such_pane(pane)
        return census.shells.get(session.layout.panes[pane_id].pid)

    async def existing(self, census: Census, session: Session, pane: PaneAddress) -> int:
        """The server answers for an unknown pane with silence, so it is looked for first."""
        if not (isinstance(pane.pane_id, int) and 0 < pane.pane_id < 2**31):
            raise no_such_pane(pane)
        known = session.layout.panes.get(pane.pane_id)
        if known and census.shells.get(known.pid):
            return pane.pane_id
        # The only pane of a session lives as long as the session does.
        if known and len(session.layout.panes) == 1 and session.saved.layout.every_pane_known:
            return pane.pane_id
        if all(view.id != pane.pane_id for view in (await session.look()).panes):
            await census.identify()
        if pane.pane_id not in session.layout.panes:
            raise no_such_pane(pane)
        return pane.pane_id

    async def hang_up(self, census: Census, session: Session, pane: PaneAddress) -> Process:
        """No action closes a pane. This is what its shell gets when traa.sh itself closes one."""
        shell = await self.shell_of(census, session, pane)
        if shell is None:
            raise unsupported(self, f"reach the processes of {pane}; type `exit` there instead")
        for group in {shell.pid, shell.foreground_group} - {0, -1}:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(group, signal.SIGHUP)
                os.killpg(group, signal.SIGCONT)
        return shell

    async def open_typed(self, session_name: str, where: Placement, line: bytes) -> PaneAddress:
        opening.check_placement(where)
        async with self.session(session_name, writing=True) as (_, session), session.driving:
            pane_id = await opening.open_pane(session, where)
            if line:
                await session.type(pane_id, line)
            return session.address(pane_id)

    async def place(self, caller: Caller, wanted: Placement) -> Placement:
        if self.settings.read_only:
            raise WavedError("denied", f"terminal {self.name} is read-only, so it hosts no jobs")
        if not self.settings.takes_jobs:
            message = (
                f"terminal {self.name} hosts no jobs; set `host_jobs = true` for it if its mux "
                "runs on this machine, as this user"
            )
            raise WavedError("unsupported", message)
        opening.check_placement(wanted)
        placement = await pin_placement(self, caller, wanted)
        if placement.session is not None:
            async with self.session(placement.session, writing=True):
                pass
        return placement

    async def start_runner(self, argv: Sequence[str], placement: Placement) -> PaneAddress:
        if not self.settings.takes_jobs:
            raise WavedError("unavailable", f"terminal {self.name} no longer hosts jobs")
        if placement.session is not None:
            return await self.open_typed(placement.session, placement, typed_line(argv))
        async with self.mux.request() as census:
            return (await census.roster.create(typed_line(argv))).address(1)

    async def abandon_runner(self, pane: PaneAddress) -> str | None:
        with contextlib.suppress(WavedError):
            async with self.session(pane.session) as (census, session):
                views = (await session.look(int(pane.pane_id))).panes
                lines = views[0].text.strip().splitlines() if views else []
                await self.hang_up(census, session, pane)
                return f"its pane last showed: {printable(lines[-1], 200)}" if lines else None
        return None

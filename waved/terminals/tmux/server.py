"""One tmux server: a client attached to each of its sessions, for as long as they exist.

Notifications only say that something changed. One task then lists everything again and makes the
clients and watched panes match, so no order of notifications can leave them wrong.
"""

import asyncio
import contextlib
import os
import socket
import time

import structlog

from waved.terminals.base import TerminalHost
from waved.terminals.program import run_program
from waved.terminals.tmux.client import ANSWER_TIMEOUT, ENVIRONMENT, ControlClient
from waved.terminals.tmux.config import TmuxConfig
from waved.terminals.tmux.listing import CLIENTS, PANES, SESSIONS, ClientRow, SessionRow
from waved.terminals.tmux.watchdog import Watchdog
from waved.terminals.tmux.workspace import Workspace
from waved_protocol.errors import WavedError

log = structlog.get_logger()

# Nothing announces a server that starts, or a session while no client is attached.
RETRY_SECONDS = 2.0
RELIST_SECONDS = 10.0
REATTACH_SECONDS = 0.5
_CHANGES = {
    *("sessions-changed", "session-renamed", "session-window-changed", "layout-change"),
    *("window-add", "window-close", "unlinked-window-add", "unlinked-window-close"),
    *("window-pane-changed", "client-detached", "client-session-changed"),
}


class Server:
    def __init__(self, name: str, config: TmuxConfig, host: TerminalHost) -> None:
        self.path = config.socket_path()
        self.workspace = Workspace(name, host)
        self.pid: int | None = None
        self.version: str | None = None
        self.problem: str | None = "not connected yet"
        self.skipped: dict[str, str] = {}
        """The sessions that are left alone, and why."""
        self._name, self._config, self._host = name, config, host
        self._watchdog = Watchdog()
        self._last_attached = "", 0.0
        self._retry = RETRY_SECONDS
        self._stale = asyncio.Event()
        self._next_round: asyncio.Future[None] | None = None
        self._this_round: asyncio.Future[None] | None = None
        self._task: asyncio.Task[None] | None = None

    def start(self) -> None:
        self._task = asyncio.create_task(self._follow())

    async def stop(self) -> None:
        if self._task:
            self._task.cancel()
            await asyncio.wait([self._task])
        if self._next_round and not self._next_round.done():
            self._next_round.set_result(None)
        for client in list(self.workspace.clients.values()):
            client.close()
        self.workspace.clear()
        self._watchdog.stop()

    async def current(self, recheck: bool = False) -> None:
        """Wait until every change that is known of has been taken in."""
        if self._task is None or self._task.done():
            return
        if recheck or not self.workspace.clients or self._stale.is_set():
            self._stale.set()
            self._next_round = self._next_round or asyncio.Future()
            await asyncio.shield(self._next_round)
        elif self._this_round:
            await asyncio.shield(self._this_round)

    async def connected(self) -> None:
        await self.current()
        self.client()

    def client(self, session_id: str | None = None) -> ControlClient:
        """That session's client, so that its answer keeps its place among the session's output."""
        clients = self.workspace.clients
        if not clients:
            reason = self.problem or "its last session has closed"
            raise WavedError("unavailable", f"terminal {self._name} is not connected: {reason}")
        return clients.get(session_id or "") or next(iter(clients.values()))

    async def look(self, command: tuple[str, ...]) -> list[bytes]:
        """Run a command that changes nothing, through another client if its session closes."""
        while True:
            client = self.client()
            try:
                return await client.ask(command)
            except WavedError:
                if client.open:
                    raise

    def attached(self, client: ControlClient) -> None:
        self.workspace.attached(client)

    def output(self, client: ControlClient, pane: int, data: bytes) -> None:
        self.workspace.output(client, pane, data)

    def notified(self, client: ControlClient, name: str, rest: bytes) -> None:
        if name == "pause" and rest[1:].isdigit():
            self.workspace.paused(client, int(rest[1:]))
        elif name in _CHANGES:
            self._stale.set()

    def closed(self, client: ControlClient) -> None:
        if self.workspace.clients.get(client.session_id) is client:
            del self.workspace.clients[client.session_id]
            self._stale.set()

    async def _follow(self) -> None:
        while True:
            self._stale.clear()
            self._retry = RETRY_SECONDS
            self._this_round, self._next_round = self._next_round or asyncio.Future(), None
            try:
                await self._match()
                self.problem = None
            except (OSError, WavedError) as error:
                self.problem = str(error) or "tmux did not answer"
            except Exception as error:
                log.exception("tmux_listing_failed", terminal=self._name)
                self.problem = f"its answer was not understood: {error}"
            finally:
                self._this_round.set_result(None)
                self._this_round = None
            if not self.workspace.clients and not self._stale.is_set():
                self.workspace.clear(self.problem)
                self._watchdog.stop()
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(self._retry if self.problem else None):
                    await self._stale.wait()

    async def _match(self) -> None:
        sessions, clients = await self._survey()
        if sessions and sessions[0].server_pid != self.pid:
            # Another server counts its sessions and panes from 0 again.
            self.workspace.clear("the server was replaced")
            self.pid, self.version = sessions[0].server_pid, sessions[0].version
            self._last_attached = "", 0.0
        reasons = {row.name: self._reason_to_skip(row, clients) for row in sessions}
        self.skipped = {name: reason for name, reason in reasons.items() if reason}
        wanted = {row.id: row for row in sessions if not reasons[row.name]}
        for session_id in self.workspace.clients.keys() - wanted:
            self.workspace.clients[session_id].close()
        self.workspace.set_sessions(wanted, "the session has closed, or is left alone")
        if not wanted:
            self._retry = RELIST_SECONDS
            raise WavedError("unavailable", f"the server on {self.path} has no session to watch")
        failure = None
        # Attaching counts as activity, by which a plain `tmux attach` chooses: keep that order.
        for row in sorted(wanted.values(), key=lambda row: row.activity):
            if row.id not in self.workspace.clients:
                try:
                    await self._attach(row.id)
                except OSError as error:
                    failure = error
        if self.workspace.clients:
            known = set(self.workspace.panes)
            rows = PANES.parse(await self.look(PANES.command("-a")))
            self.workspace.set_panes(rows, known)
        if failure:
            raise failure

    async def _attach(self, session_id: str) -> None:
        last_session, when = self._last_attached
        if last_session == session_id:
            # A hook that detaches every newcomer must not make us spin.
            await asyncio.sleep(when + REATTACH_SECONDS - time.monotonic())
        self._last_attached = session_id, time.monotonic()
        client = ControlClient(session_id, self)
        await client.attach(self._config.program(), self.path, self._watchdog)

    def _reason_to_skip(self, session: SessionRow, clients: list[ClientRow]) -> str | None:
        people = {client.session_id for client in clients if not client.observer}
        if self._config.sessions and session.name not in self._config.sessions:
            return "it is not among the configured sessions"
        if session.destroy_unattached not in ("0", "off") and session.id not in people:
            return "destroy-unattached is on, and waved must not keep it alive"
        if session.exit_unattached and not people:
            return "exit-unattached is on, and waved must not keep the server alive"
        return None

    async def _survey(self) -> tuple[list[SessionRow], list[ClientRow]]:
        ask = self.look if self.workspace.clients else self._look_unattached
        sessions = SESSIONS.parse(await ask(SESSIONS.command()))
        return sessions, CLIENTS.parse(await ask(CLIENTS.command())) if sessions else []

    def _knock(self) -> None:
        """Spares a process for each retry while there is no server."""
        with socket.socket(socket.AF_UNIX) as probe:
            probe.setblocking(False)
            try:
                probe.connect(self.path)
            except FileNotFoundError, ConnectionRefusedError:
                # The usual server comes back; one on a socket of its own was for the occasion.
                if os.path.basename(self.path) != "default":
                    self._host.vanished(self._name)
                raise WavedError("unavailable", f"no server is running on {self.path}") from None

    async def _look_unattached(self, command: tuple[str, ...]) -> list[bytes]:
        self._knock()
        argv = (self._config.program(), "-S", self.path, "-N", "-u", *command)
        done = await run_program(argv, ENVIRONMENT, ANSWER_TIMEOUT)
        if done.stderr.startswith((b"usage:", b"tmux: unknown option", b"tmux: invalid option")):
            raise WavedError("unsupported", "waved needs tmux 3.2 or newer")
        if done.returncode:
            raise WavedError("unavailable", done.stderr.decode(errors="replace").strip())
        return done.stdout.split(b"\n")[:-1]

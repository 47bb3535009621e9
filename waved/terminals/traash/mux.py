"""Stays connected to one mux, which may start late, restart or hang."""

import asyncio
import contextlib
import functools
import hashlib
import time
from collections.abc import AsyncIterator

import structlog

from waved.keeper.link import Channel, KeeperLink
from waved.keeper.peer import peer_died
from waved.keeper.wire import Message
from waved.terminals.base import TerminalHost
from waved.terminals.traash import saved
from waved.terminals.traash.census import Census
from waved.terminals.traash.config import TraashConfig
from waved.terminals.traash.connection import Wiring
from waved.terminals.traash.control import Control
from waved.terminals.traash.endpoint import endpoint_of
from waved.terminals.traash.ledger import Ledger
from waved.terminals.traash.roster import Roster
from waved.terminals.traash.session import Session
from waved_protocol.errors import WavedError

log = structlog.get_logger()

FIRST_BACKOFF = 0.1
MAX_BACKOFF = 2.0
HEARTBEATS_MISSED = 6
MIN_PATIENCE = 2.0
REQUEST_TIMEOUT = 10.0


class Mux:
    def __init__(self, name: str, config: TraashConfig, host: TerminalHost) -> None:
        self._name = name
        self._config = config
        self.endpoint = endpoint_of(config)
        self._ledger = Ledger(name, host)
        socket_name = f"keeper-{hashlib.sha256(name.encode()).hexdigest()[:8]}.sock"
        self.link = KeeperLink(host.state_dir / socket_name, config.keep_for, self._adopt)
        self._wiring = Wiring(self.link, self._ledger)
        self._inherited: list[Control | Session] = []
        self._wake = asyncio.Event()
        self._running: asyncio.Task[None] | None = None
        self._announced = self._ledger.was_connected
        """Whether the last word to subscribers was `terminal_connected`."""
        self.roster: Roster | None = None
        self.census: Census | None = None
        self.connected = False
        self.problem: str | None = "not tried yet"
        self.settled = asyncio.Event()

    def start(self) -> None:
        self._running = asyncio.create_task(self._run())

    async def _run(self) -> None:
        await self.link.resume()
        control, sessions = self._take_inheritance()
        backoff = FIRST_BACKOFF
        while True:
            try:
                await self._serve(control or await self._connect(), sessions, bool(control))
            except OSError as error:
                self._down(f"cannot connect to {self.endpoint}: {error.strerror or error}")
            except WavedError as error:
                backoff = FIRST_BACKOFF if self.connected else backoff
                self._down(error.message)
            except Exception as error:
                log.exception("terminal_failed", terminal=self._name)
                self._down(f"internal error: {error!r}")
            await self._close_roster(release=True)
            control, sessions = None, []
            await self._rest(backoff)
            backoff = min(backoff * 2, MAX_BACKOFF)

    async def stop(self, release: bool) -> None:
        """What is not released waits with the keeper for the next daemon."""
        if self._running:
            self._running.cancel()
            await asyncio.wait([self._running])
        self.connected, self.problem = False, "it was stopped"
        self._ledger.release()
        await self._close_roster(release)
        await self.link.close()

    @contextlib.asynccontextmanager
    async def request(self) -> AsyncIterator[Census]:
        """Bounds the steps of one request, and first tries again to connect if that is needed."""
        try:
            async with asyncio.timeout(REQUEST_TIMEOUT):
                if self.roster is None:
                    self.settled.clear()
                    self._wake.set()
                await self.settled.wait()
                if not (self.connected and self.census):
                    raise WavedError("unavailable", f"terminal {self._name}: {self.problem}")
                yield self.census
        except OSError as error:
            problem = error.strerror or str(error) or "traa.sh does not answer"
            raise WavedError("unavailable", f"terminal {self._name}: {problem}") from None

    def _adopt(self, held: Message) -> Channel:
        assert held.sock
        state = saved.decode(held.payload)
        place = held.channel, held.offset
        if isinstance(state, saved.SavedSession):
            self._inherited.append(Session(self._wiring, held.sock, state, *place))
        else:
            state = state or saved.SavedControl("", None)
            self._inherited.append(Control(self._wiring, held.sock, state, *place))
        return self._inherited[-1]

    def _take_inheritance(self) -> tuple[Control | None, list[Session]]:
        inherited, self._inherited = self._inherited, []
        controls = [each for each in inherited if isinstance(each, Control)]
        if len(controls) == 1 and controls[0].saved.endpoint == str(self.endpoint):
            return controls[0], [each for each in inherited if isinstance(each, Session)]
        for connection in inherited:
            connection.release()
        return None, []

    async def _connect(self) -> Control:
        state = saved.SavedControl(str(self.endpoint), self.endpoint.identity())
        control = Control(self._wiring, await self.endpoint.connect(), state)
        await self.link.hold(control)
        return control

    async def _serve(self, control: Control, sessions: list[Session], unbroken: bool) -> None:
        """Raises once this server is gone."""
        self.settled.clear()
        control.on_change = self._wake.set
        roster = self.roster = Roster(self._config, self.endpoint, self._wiring, control)
        try:
            unbroken &= await self._heartbeat(control)
        except WavedError:
            for session in sessions:
                session.release()
            raise
        await roster.inherit(sessions)
        self.census = Census(roster)
        while True:
            self._wake.clear()
            roster.reconcile()
            if not self.connected:
                await roster.joined()
                self._ledger.release(first=functools.partial(self._up, roster, unbroken))
            await self.census.after_heartbeat()
            await self._rest(self._config.heartbeat)
            unbroken = await self._heartbeat(control)

    async def _heartbeat(self, control: Control) -> bool:
        """Wait for an answer however long it takes, and say whether it came in time.

        A server that only hangs is never left: it would die on writing to the closed socket.
        """
        patience = max(self._config.heartbeat * HEARTBEATS_MISSED, MIN_PATIENCE)
        started, in_time = time.monotonic(), True
        while True:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(MIN_PATIENCE / 4):
                    await control.listing()
                return in_time
            if peer_died(control.sock):
                raise WavedError("unavailable", "traa.sh has died")
            if time.monotonic() - started >= patience:
                if self.endpoint.identity() not in (None, control.saved.identity):
                    raise WavedError("unavailable", "another traa.sh has taken the socket")
                in_time = False
                self._down("traa.sh does not answer")

    async def _rest(self, seconds: float) -> None:
        timer = asyncio.get_running_loop().call_later(seconds, self._wake.set)
        try:
            await self._wake.wait()
        finally:
            timer.cancel()
        self._wake.clear()

    async def _close_roster(self, release: bool) -> None:
        roster, self.roster, self.census = self.roster, None, None
        if roster:
            await roster.close(release)

    def _up(self, roster: Roster, unbroken: bool) -> None:
        ledger, sessions = self._ledger, roster.sessions.values()
        log.info("terminal_connected", terminal=self._name, endpoint=str(self.endpoint))
        ledger.emit("terminal_connected", sessions=sorted(session.name for session in sessions))
        if ledger.was_connected and not unbroken:
            ledger.emit("gap", reason="waved was not connected to traa.sh")
        elif ledger.was_connected:
            for session in sessions:
                if session.joined_at:
                    session.announce("gap", reason="no earlier daemon had joined the session")
        ledger.connected({session.id for session in sessions})
        self.connected, self._announced, self.problem = True, True, None
        self.settled.set()

    def _down(self, problem: str) -> None:
        self._ledger.release()
        if self._announced:
            log.warning("terminal_disconnected", terminal=self._name, reason=problem)
            self._ledger.emit("terminal_disconnected", reason=problem)
            if self.roster is None:
                self._ledger.clear()
        self._ledger.hold()
        self.connected, self._announced, self.problem = False, False, problem
        self.settled.set()

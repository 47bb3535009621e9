"""Joins the sessions of a mux as they come, and drops them as they go.

Joining is done sparingly. It uses up one of the server's 256 hooks for each pane, it creates the
session if that has just ended, and a refusal makes the server touch freed memory.
"""

import asyncio
import contextlib
import hashlib
import os
import re
import time
from collections.abc import AsyncIterator

import structlog

from waved.terminals.traash.config import TraashConfig, saved_sessions
from waved.terminals.traash.connection import Wiring
from waved.terminals.traash.control import Control
from waved.terminals.traash.endpoint import Endpoint
from waved.terminals.traash.processes import Shells
from waved.terminals.traash.saved import SavedSession
from waved.terminals.traash.session import Session
from waved_protocol.errors import WavedError
from waved_protocol.traash import frames

log = structlog.get_logger()

JOIN_TIMEOUT = 10.0
RUNNER_SESSION = re.compile(r"waved-([1-9]\d{0,8})")
# The server accepts one connection a tick, and lets 16 wait.
_JOINS_AT_ONCE = 6
RETRY_AFTER = 2.0


def _digest(password: bytes | None) -> bytes:
    return hashlib.sha256(password).digest() if password else b""


class Roster:
    """The sessions of one run of one server."""

    def __init__(
        self, config: TraashConfig, endpoint: Endpoint, wiring: Wiring, control: Control
    ) -> None:
        self._config = config
        self._endpoint = endpoint
        self._wiring = wiring
        self.control = control
        self.shells = Shells(control.server_pid)
        self.sessions: dict[str, Session] = {}
        self.problems: dict[str, str] = {}
        """Why a listed session has not been joined."""
        self._joining: dict[str, asyncio.Task[None]] = {}
        self._creating: set[str] = set()
        self._refused: set[tuple[str, bytes]] = set()
        self._not_before: dict[str, float] = {}
        self._turns = asyncio.Semaphore(_JOINS_AT_ONCE)
        self._announcing = False

    def wants(self, name: str) -> bool:
        chosen = self._config.sessions
        if chosen is None or name in chosen:
            return True
        return self._config.takes_jobs and bool(RUNNER_SESSION.fullmatch(name))

    async def inherit(self, sessions: list[Session]) -> None:
        """Carry on with an earlier daemon's connections, where they are still right."""
        for session in sessions:
            try:
                stale = session.saved.password_digest and session.saved.password_digest != _digest(
                    await asyncio.to_thread(self._config.password)
                )
                if session.saved.role is None:
                    await session.listing()
            except WavedError:
                stale = True
            name = session.raw_name
            if stale or session.saved.role is None or not self.wants(name) or name in self.sessions:
                session.release()
            else:
                session.joined_at = 0
                self._add(session)

    def _add(self, session: Session) -> None:
        session.emits_output = self._config.emit_output
        session.pid_of = self.shells.pid_of
        self.sessions[session.raw_name] = session

    def named(self, name: str) -> Session | None:
        return next((each for each in self.sessions.values() if each.name == name), None)

    async def refresh(self) -> None:
        await self.control.listing()
        self.reconcile()
        await self.joined()

    def drop(self, session: Session) -> None:
        if self.sessions.get(session.raw_name) is session:
            del self.sessions[session.raw_name]
        session.announce("layout_changed")
        session.release()

    def reconcile(self) -> None:
        """Bring the connections in line with the latest list."""
        control, listing = self.control, self.control.saved.listing
        ended, control.ended_sessions = control.ended_sessions, set()
        for name, session in list(self.sessions.items()):
            unlisted = listing.complete and name not in listing.names
            if name in ended or (unlisted and control.listed_at > session.joined_at):
                self.drop(session)
            elif not session.open and control.open:
                session.announce("gap", reason="traa.sh closed the connection")
                self.drop(session)
        self._refused = {entry for entry in self._refused if entry[0] not in ended}
        for name in self.problems.keys() - listing.names:
            del self.problems[name], self._not_before[name]
        for name in set(listing.names) - self.sessions.keys() - self._joining.keys():
            due = time.monotonic() >= self._not_before.get(name, 0)
            if due and self.wants(name) and name not in self._creating:
                self._joining[name] = asyncio.create_task(self._join(name))

    async def joined(self) -> None:
        """Return once every session that is being joined has been, or has failed."""
        if self._joining:
            await asyncio.wait(self._joining.values())
        self._announcing = True

    async def close(self, release: bool) -> None:
        for task in self._joining.values():
            task.cancel()
        await self.joined()
        if release:
            for connection in (*self.sessions.values(), self.control):
                connection.release()

    async def _join(self, name: str) -> None:
        try:
            async with asyncio.timeout(JOIN_TIMEOUT):
                await self._join_listed(name, await self._password_for(name))
            self.problems.pop(name, None)
        except (OSError, WavedError) as error:
            problem = str(error) or "traa.sh does not answer"
            if self.problems.get(name) != problem:
                log.warning("session_not_joined", session=name, problem=problem)
            self.problems[name] = problem
            self._not_before[name] = time.monotonic() + RETRY_AFTER
        finally:
            del self._joining[name]

    async def _password_for(self, name: str) -> bytes | None:
        password = None
        if name in self.control.saved.listing.encrypted or name in self._saved_names():
            password = await asyncio.to_thread(self._config.password)
            if password is None:
                raise WavedError("denied", "it is encrypted, and no password is configured")
        if (name, _digest(password)) in self._refused:
            raise WavedError("denied", "traa.sh refused the password")
        return password

    def _saved_names(self) -> set[str]:
        """The server refuses an empty password for these, even if the open session is plain."""
        return set() if self._config.host else set(saved_sessions(os.environ))

    @contextlib.asynccontextmanager
    async def _connection(self, name: str, password: bytes | None = None) -> AsyncIterator[Session]:
        """A new connection, which is given up again unless the block adds it to `sessions`."""
        async with self._turns:
            state = SavedSession(frames.name_bytes(name), _digest(password))
            session = Session(self._wiring, await self._endpoint.connect(), state)
            try:
                await self._wiring.link.hold(session)
                yield session
            finally:
                if session.refused:
                    self._refused.add((name, _digest(password)))
                if self.sessions.get(name) is not session:
                    session.release()

    async def _join_listed(self, name: str, password: bytes | None) -> None:
        async with self._connection(name, password) as session:
            # The list that led here may be several ticks old by now.
            if name in (await session.listing()).names:
                await session.join(frames.auth(name, password or b""))
                self._add(session)
                if self._announcing:
                    session.announce("layout_changed")

    async def create(self, typed: bytes) -> Session:
        """Make a session `waved-N`, and type into its pane.

        One write does it all, and the server handles one write without a break. So the pane is
        new even if another client took the name meanwhile, and a daemon that dies leaves either
        no session or one that runs what was typed.
        """
        await self.control.listing()
        self.reconcile()
        name = self._free_name()
        self._creating.add(name)
        try:
            async with self._connection(name) as session:
                steps = frames.create(name), frames.auth(name), frames.keyboard_input(1, typed)
                await session.join(b"".join(steps))
                self._add(session)
        finally:
            self._creating.remove(name)
        session.announce("layout_changed")
        return session

    def _free_name(self) -> str:
        listing = self.control.saved.listing
        names = {*listing.names, *self.sessions, *self._creating, *self._saved_names()}
        taken = {int(match[1]) for name in names if (match := RUNNER_SESSION.fullmatch(name))}
        number = 1 if listing.complete else max(taken, default=0) + 1
        while number in taken:
            number += 1
        return f"waved-{number}"

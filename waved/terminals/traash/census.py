"""Finds what the protocol keeps quiet about, by looking at the processes of a local mux.

traa.sh does not announce that a pane has closed, shows only the active window, and cannot tell a
session from a new one of the same name.
"""

import asyncio
import contextlib
from collections.abc import Collection

from waved.terminals.traash.roster import Roster
from waved.terminals.traash.session import Session
from waved_protocol.errors import WavedError

# Output that a busy pane prints at the wrong moment is never sent.
_ROUNDS = 3
_FOLLOW_UP_TIMEOUT = 5.0


def _nameless(session: Session) -> set[int]:
    return {key for key, pane in session.layout.panes.items() if pane.pid is None}


class Census:
    def __init__(self, roster: Roster) -> None:
        self.roster = roster
        self.shells = roster.shells
        self._pids = self.shells.all()
        self._names = roster.control.saved.listing.names
        self._known = 0
        self._recent_death = False
        self._unanswered: set[int] = set()
        self._joined: set[int] = set()
        self._counting = asyncio.Lock()

    def find(self, pid: int) -> tuple[Session, int] | None:
        """The pane whose shell is `pid`, if that has been learnt."""
        for session in self.roster.sessions.values():
            for pane_id, pane in session.layout.panes.items():
                if pane.pid == pid:
                    return session, pane_id
        return None

    async def identify(self, pids: Collection[int] | None = None, insist: bool = False) -> None:
        """Learn the panes of these shells, or of all. Unless told to `insist`, it leaves alone
        those that never answered, which belong to sessions that waved has not joined."""
        async with self._counting:
            sessions = list(self.roster.sessions.values())
            if insist or not self._joined.issuperset(session.id for session in sessions):
                self._unanswered.clear()
            self._joined = {session.id for session in sessions}
            for session in sessions:
                session.silent = _nameless(session)
            unknown = set(self.shells.all() if pids is None else pids) - self._unanswered
            for _ in range(_ROUNDS):
                if unknown := {pid for pid in unknown if self._is_unknown(pid)}:
                    self.shells.ask_names(unknown)
                    await asyncio.gather(*(s.listing() for s in sessions), return_exceptions=True)
            self.shells.forget_questions()
            self._unanswered |= set(filter(self._is_unknown, unknown))
            if pids is None and any(map(self._vouches_for, sessions)):
                for session in sessions:
                    for pane_id in session.silent & _nameless(session):
                        session.layout.drop(pane_id)
            self.drop_dead()

    def _is_unknown(self, pid: int) -> bool:
        return self.find(pid) is None and self.shells.get(pid) is not None

    def drop_dead(self) -> None:
        for session in self.roster.sessions.values():
            for pane_id, pane in list(session.layout.panes.items()):
                if pane.pid and not self.shells.get(pane.pid):
                    session.layout.drop(pane_id)
            session.announce_layout()

    async def after_heartbeat(self) -> None:
        pids, names = self.shells.all(), self.roster.control.saved.listing.names
        born, known = pids - self._pids, self._known_panes()
        # A shell can come and go between two looks, and leave only its pane behind.
        died = bool(self._pids - pids) or (known > self._known and 0 < len(pids) < known)
        # A session that ends and is made again between two lists looks as if nothing happened.
        suspect = born and (died or self._recent_death) and names[:1] == self._names[:1]
        self._pids, self._names, self._known, self._recent_death = pids, names, known, died
        with contextlib.suppress(WavedError, TimeoutError):
            if suspect or died:
                async with asyncio.timeout(_FOLLOW_UP_TIMEOUT):
                    await self._follow_up(born if suspect else set())

    async def _follow_up(self, born: set[int]) -> None:
        roster = self.roster
        names = (await roster.control.listing()).names
        roster.reconcile()
        if born:
            await self.identify(born)
            newest = roster.sessions.get(names[0]) if names else None
            if newest and not any(map(self.find, born)) and not self._vouches_for(newest):
                newest.announce("gap", reason="the session may have ended and begun again")
                roster.drop(newest)
                roster.reconcile()
        self.drop_dead()
        # Asking for the state would be simpler, but the session's last pane may be next to close.
        shared = [each for each in roster.sessions.values() if len(each.layout.panes) > 1]
        if any(map(_nameless, shared)) and len(self.shells.all()) != self._known_panes():
            await self.identify()

    def doubts(self, session: Session) -> bool:
        """Whether the session may have panes that waved has not heard of."""
        more_shells = len(self.shells.all()) > self._known_panes()
        return more_shells and not session.saved.layout.every_pane_known

    def _known_panes(self) -> int:
        return sum(len(session.layout.panes) for session in self.roster.sessions.values())

    async def living_session(self, name: str) -> Session:
        await self.roster.refresh()
        session, listing = self.roster.named(name), self.roster.control.saved.listing
        if session is None and name in self.roster.problems:
            message = f"session {name!r} is not joined: {self.roster.problems[name]}"
            raise WavedError("denied", message)
        if session is None:
            raise WavedError("not_found", f"traa.sh has no session {name!r} that waved watches")
        if session.raw_name not in listing.names and not listing.complete:
            await self.identify()
            if not self._vouches_for(session):
                message = (
                    f"cannot tell whether session {name!r} still exists: traa.sh lists only the "
                    "newest 511 bytes of names"
                )
                raise WavedError("unavailable", message)
        return session

    def _vouches_for(self, session: Session) -> bool:
        """Whether a shell of this very session is known to be alive."""
        return any(self.shells.get(pane.pid) for pane in session.layout.panes.values())

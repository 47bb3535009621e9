"""The connection that joins no session. Its LIST is the heartbeat, and finds the sessions."""

import socket
from collections.abc import Callable

from waved.keeper.peer import peer_pid
from waved.terminals.traash import saved
from waved.terminals.traash.connection import Connection, Wiring
from waved_protocol import codec
from waved_protocol.traash.frames import Frame
from waved_protocol.traash.payloads import Listing


def ended_between(old: Listing, new: Listing) -> set[str]:
    """The names whose session is gone or is another one now.

    New sessions come first, so a name that has overtaken another was made anew. In a list that
    was cut, a name is known to be gone only if an older one is still there.
    """
    ended = set()
    for index, name in enumerate(old.names):
        if name not in new.names:
            older = set(old.names[index:])
            gone = new.complete or not older.isdisjoint(new.names)
        else:
            newer = set(old.names[: old.names.index(name)])
            overtaken = newer.intersection(new.names[new.names.index(name) :])
            gone = any(old.names.count(other) == new.names.count(other) == 1 for other in overtaken)
            gone |= old.complete and new.complete and old.names.count(name) != new.names.count(name)
        if gone:
            ended.add(name)
    return ended


class Control(Connection):
    pulsed = True

    def __init__(
        self,
        wiring: Wiring,
        sock: socket.socket,
        state: saved.SavedControl,
        channel_id: int = 0,
        offset: int = 0,
    ) -> None:
        super().__init__(wiring, sock, channel_id, offset)
        self.saved = state
        self.server_pid = peer_pid(sock)
        self.listed_at = 0.0
        """`saved.listing` is no older than this."""
        self.ended_sessions: set[str] = set()
        """Collects until its owner empties it."""
        self.on_change: Callable[[], None] = lambda: None

    def state(self) -> bytes:
        return codec.encode(self.saved)

    def ended(self) -> None:
        super().ended()
        self.on_change()

    def _on_frame(self, frame: Frame) -> None:
        pass

    def _on_listing(self, listing: Listing, asked_at: float) -> None:
        self.listed_at = max(self.listed_at, asked_at)
        if listing != self.saved.listing:
            self.ended_sessions |= ended_between(self.saved.listing, listing)
            self.saved.listing = listing
            self._checkpoint()
            self.on_change()

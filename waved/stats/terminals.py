"""Durable counts of terminals' reconnects and gaps, taken from the event stream."""

from msgspec import Struct

from waved.bus.bus import Bus
from waved.bus.consumer import Consumer
from waved.bus.filters import Filter
from waved.store.notes import Notes
from waved_protocol.messages.events import Event

_PREFIX = "stats:terminal:"
# Sessions that were closed for good never come back to leave the list.
MAX_AWAY = 100


class Troubles(Struct):
    reconnects: int = 0
    gaps: int = 0
    away: list[str | None] = []
    """Sessions that are disconnected; `None` is the whole terminal."""


class TerminalCounts:
    def __init__(self, bus: Bus, notes: Notes) -> None:
        self.by_terminal = notes.under(_PREFIX, Troubles)
        self._notes = notes
        wanted = Filter(("terminal_connected", "terminal_disconnected", "gap"))
        self.consumer = Consumer(bus, notes, "stats", wanted, self._count)

    def _count(self, event: Event) -> bool:
        if "terminal" not in event:
            return False
        troubles = self.by_terminal.setdefault(event["terminal"], Troubles())
        session = event.get("session")
        if event["type"] == "gap":
            troubles.gaps += 1
        elif event["type"] == "terminal_disconnected":
            troubles.away = [*troubles.away[-MAX_AWAY:], session]
        elif session in troubles.away or None in troubles.away:
            troubles.reconnects += 1
            troubles.away = [other for other in troubles.away if other not in (session, None)]
        self._notes.set(_PREFIX + event["terminal"], troubles)
        return True

"""A reader inside the daemon, whose cursor commits with its effects."""

import asyncio
from collections.abc import Callable

import structlog

from waved.bus.bus import Bus
from waved.bus.filters import Filter
from waved.store.notes import Notes
from waved_protocol import codec
from waved_protocol.messages.events import Event

log = structlog.get_logger()

_decoder = codec.Decoder(Event)


class Consumer:
    """Calls `handle` with each matching event, in order, from where `name` last stopped.

    `handle` is synchronous and returns whether it changed anything durable. If it did, the cursor
    commits in the same transaction, so that effect happens once whenever the daemon dies. Events
    without an effect may be seen again after a crash. A new name starts from now.
    """

    def __init__(
        self, bus: Bus, notes: Notes, name: str, wanted: Filter, handle: Callable[[Event], bool]
    ) -> None:
        self._bus = bus
        self._notes = notes
        self._note = f"cursor:{name}"
        self._handle = handle
        self.congested = False
        since = notes.get(self._note, int, bus.head)
        notes.set(self._note, since)
        self._subscription = bus.subscribe(self, wanted, since)

    def write(self, lines: bytes) -> None:
        self.congested = True
        asyncio.get_running_loop().call_soon(self._deliver, lines)

    def save(self) -> None:
        """Move the stored cursor past events that had no effect."""
        if not self.congested and not self._subscription.closed:
            self._notes.set(self._note, self._subscription.cursor)

    def close(self, forget: bool = False) -> None:
        """Stop. With `forget`, a later consumer of this name starts from its own now."""
        self.save()
        self._bus.unsubscribe(self._subscription)
        if forget:
            self._notes.delete(self._note)

    def _deliver(self, lines: bytes) -> None:
        if self._subscription.closed:
            return
        changed = False
        for line in lines.splitlines():
            try:
                changed |= self._handle(_decoder.decode(line))
            except Exception:
                log.exception("consumer_failed", consumer=self._note)
        self.congested = False
        if changed:
            self.save()
        if self._subscription.cursor < self._bus.head:
            self._subscription.catch_up()

"""Emits a terminal's events together with how far each of its connections has been read.

The keeper replays a connection from its last checkpoint, which is older than the last event that
was stored. The offsets kept here commit with the events, so the next daemon knows exactly which
part of the replay it must keep quiet about.

Sessions speak as soon as each is joined, which is before the terminal as a whole is connected.
Until then their events are held back, and with them the offsets and checkpoints that cover them.
"""

from collections.abc import Callable

import msgspec

from waved.terminals.base import TerminalHost


class Ledger:
    def __init__(self, terminal: str, host: TerminalHost) -> None:
        self.terminal = terminal
        self.host = host
        stored = host.recall(terminal)
        self.was_connected = stored is not None
        self._offsets = msgspec.json.decode(stored or b"{}", type=dict[int, int])
        self._held: list[Callable[[], None]] | None = []

    def emitted_through(self, channel: int) -> int:
        return self._offsets.get(channel, 0)

    def emit(self, event_type: str, **fields: object) -> None:
        self._in_turn(lambda: self.host.emit(event_type, self.terminal, **fields))

    def after_commit(self, callback: Callable[[], None]) -> None:
        self._in_turn(lambda: self.host.after_commit(callback))

    def hold(self) -> None:
        self._held = self._held or []

    def release(self, first: Callable[[], None] = lambda: None) -> None:
        """Stop holding. What `first` emits goes ahead of all that was held."""
        held, self._held = self._held or [], None
        for step in (first, *held):
            step()

    def advance(self, channel: int, offset: int) -> None:
        self._offsets[channel] = offset
        self._in_turn(self._store)

    def connected(self, channels: set[int]) -> None:
        self.was_connected = True
        self._offsets = {key: at for key, at in self._offsets.items() if key in channels}
        self._store()

    def forget(self, channel: int) -> None:
        self._offsets.pop(channel, None)

    def clear(self) -> None:
        self.host.remember(self.terminal, None)

    def _in_turn(self, step: Callable[[], None]) -> None:
        if self._held is None:
            step()
        else:
            self._held.append(step)

    def _store(self) -> None:
        self.host.remember(self.terminal, msgspec.json.encode(self._offsets))

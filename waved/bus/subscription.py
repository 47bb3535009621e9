"""One reader's place in the stream."""

import asyncio
from collections.abc import Callable
from typing import Protocol

from waved.bus.archive import Archive, Batch
from waved.bus.filters import Filter, Topic


class Sink(Protocol):
    @property
    def congested(self) -> bool:
        """While true, nothing is written; the sink calls `catch_up` when it ends."""

    def write(self, lines: bytes) -> None: ...


class Subscription:
    """Takes batches as they commit while it keeps up, and reads the archive when it does not.

    So a slow reader costs the daemon a cursor, and sees no hole and no repeat.
    """

    def __init__(self, archive: Archive, sink: Sink, wanted: Filter, since: int) -> None:
        self.cursor = since
        self.wanted = wanted
        self.closed = False
        self._archive = archive
        self._sink = sink
        self._reading = False
        self._missed_output = False
        self._end: tuple[int, Callable[[], None]] | None = None

    def end_at(self, seq: int, ended: Callable[[], None]) -> None:
        self._end = (seq, ended)

    def offer(self, batch: Batch) -> None:
        if batch.last_seq <= self.cursor:
            return
        if self.cursor + 1 != batch.first_seq or self._sink.congested or self._reading:
            self.catch_up()
            return
        self.cursor = batch.last_seq
        if lines := batch.select(self.wanted):
            self._sink.write(lines)

    def offer_live(self, topic: Topic, line: bytes) -> None:
        """An event that is not stored, and so is dropped if the reader is behind."""
        if not self.wanted.matches(topic):
            return
        if self._sink.congested or self._reading:
            self._missed_output = True
        else:
            self._sink.write(line)

    def catch_up(self) -> None:
        if not self._reading and not self._sink.congested:
            self._reading = True
            asyncio.get_running_loop().call_soon(self._read)

    def _read(self) -> None:
        self._reading = False
        if self.closed or self._sink.congested:
            return
        if self._missed_output:
            self._missed_output = False
            self._sink.write(self._archive.gap(None, "slow_reader", lost="pane_output"))
        lines, self.cursor = self._archive.read(self.cursor, self.wanted)
        if lines:
            self._sink.write(lines)
        if self._end and self.cursor >= self._end[0]:
            self.closed = True
            self._end[1]()
        elif self.cursor < self._archive.head:
            self.catch_up()

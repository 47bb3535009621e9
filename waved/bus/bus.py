"""Numbers events, commits them with the changes that caused them, and fans them out."""

import asyncio
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import msgspec
from msgspec import Struct

from waved.bus.archive import Archive, Batch
from waved.bus.filters import Filter, Topic
from waved.bus.readable import refuse_unreadable
from waved.bus.subscription import Sink, Subscription
from waved.core.clock import now_ms
from waved.store.journal import Journal
from waved.store.notes import Notes
from waved_protocol import codec
from waved_protocol.errors import WavedError
from waved_protocol.messages.events import CustomEvent
from waved_protocol.messages.jobs import Job

# A stalled reader pins one batch in memory, so batches are kept near this size.
BATCH_BYTES = 128 * 1024

_encoder = msgspec.json.Encoder()


class Pending(Struct, eq=False, gc=False):
    """Events that get their numbers at commit, so that withdrawing them leaves no hole."""

    topic: Topic
    template: bytes
    """Their lines, with `%d` for each `seq`."""
    count: int
    key: str | None = None
    last_seq: int = 0


class Bus:
    def __init__(self, journal: Journal, notes: Notes) -> None:
        self.archive = Archive(journal, notes)
        self.subscriptions: set[Subscription] = set()
        self.pending_by_key: dict[str, Pending] = {}
        self.max_bytes = 2**62
        self.max_age = 1e9
        self._journal = journal
        self._loop = asyncio.get_running_loop()
        self._output_readers: set[Subscription] = set()
        self._pending: list[Pending] = []
        self._batches: list[Batch] = []
        journal.writers.append(self)

    @property
    def head(self) -> int:
        """The newest committed `seq`."""
        return self.archive.head

    @property
    def backlog(self) -> int:
        return len(self._pending)

    def emit(self, event_type: str, **fields: Any) -> None:
        """Commit an event together with everything else that changes in this turn."""
        body = codec.encode({"type": event_type, "ts": now_ms(), **fields})
        get = fields.get
        topic = Topic(event_type, get("terminal"), get("session"), get("pane_id"), get("job"))
        template = b'{"seq":%d,' + body[1:].replace(b"%", b"%%") + b"\n"
        self._pending.append(Pending(topic, template, 1))
        self._journal.touch()

    def publish(
        self, events: Sequence[CustomEvent], source: Job | None = None, key: str | None = None
    ) -> Pending:
        """`source` is the job that the publisher runs in."""
        # Data is passed on unparsed. A raw CR in it is JSON white space, but ends a line for some.
        try:
            encoded = _encoder.encode_lines(events).replace(b"\r", b" ")
        except UnicodeEncodeError:
            raise WavedError("bad_request", "an event's name must be UTF-8") from None
        refuse_unreadable(encoded)
        whose = f'"job":{source.id},"origin":"{source.origin}",'.encode() if source else b""
        start = b'{"seq":%%d,"type":"custom","ts":%d,%s' % (now_ms(), whose)
        template = start + encoded[1:].replace(b"%", b"%%").replace(b"\n{", b"\n" + start)
        topic = Topic("custom", job=source.id if source else None)
        pending = Pending(topic, template, len(events), key)
        if key:
            self.pending_by_key[key] = pending
        self._pending.append(pending)
        self._journal.touch()
        return pending

    def withdraw(self, refused: Callable[[Pending], bool]) -> None:
        self._pending = [pending for pending in self._pending if not refused(pending)]
        self.pending_by_key = {pending.key: pending for pending in self._pending if pending.key}

    @property
    def output_wanted(self) -> bool:
        return bool(self._output_readers)

    def emit_live(self, topic: Topic, event: dict[str, object]) -> None:
        line = codec.encode(event) + b"\n"
        for subscription in self._output_readers:
            subscription.offer_live(topic, line)

    def subscribe(self, sink: Sink, wanted: Filter, since: int | None) -> Subscription:
        """Nothing is written to `sink` before the next turn of the loop."""
        subscription = Subscription(
            self.archive, sink, wanted, self.head if since is None else since
        )
        self.subscriptions.add(subscription)
        if "pane_output" in wanted.types:
            self._output_readers.add(subscription)
        subscription.catch_up()
        return subscription

    def unsubscribe(self, subscription: Subscription) -> None:
        subscription.closed = True
        self.subscriptions.discard(subscription)
        self._output_readers.discard(subscription)

    def trim(self) -> None:
        # Going a little under the limit keeps deletes out of most commits.
        target = self.max_bytes - self.max_bytes // 20
        if self.archive.trim(target, now_ms() - int(self.max_age * 1000)):
            self._loop.call_soon(self.trim)

    def write(self, db: sqlite3.Connection) -> None:
        self._batches = _number(self._pending, self.head) if self._pending else []
        self.archive.write(db, self._batches)

    def committed(self) -> None:
        self._pending = []
        self.pending_by_key.clear()
        for batch in self._batches:
            self.archive.committed(batch)
        if self._batches:
            # Replies and dispatches go first, so that their receivers work during the fan-out.
            self._loop.call_soon(self._fan_out, self._batches)

    def _fan_out(self, batches: list[Batch]) -> None:
        for batch in batches:
            for subscription in self.subscriptions:
                subscription.offer(batch)
        if self.archive.size > self.max_bytes:
            self.trim()


def _number(pending_events: Sequence[Pending], seq: int) -> list[Batch]:
    batches: list[Batch] = []
    room = 0
    for pending in pending_events:
        for run, count in _runs(pending, seq + 1):
            if len(run) > room:
                batches.append(Batch(seq + 1, seq, [], b""))
                room = BATCH_BYTES
            room -= len(run)
            seq = batches[-1].last_seq = seq + count
            batches[-1].runs.append((pending.topic, run))
        pending.last_seq = seq
        if pending.key:
            batches[-1].keys.append((seq, pending.key))
    for batch in batches:
        batch.lines = b"".join([run for _, run in batch.runs])
    return batches


def _runs(pending: Pending, first_seq: int) -> Iterator[tuple[bytes, int]]:
    """Its lines in pieces of about a batch's size, each with its number of events."""
    lines = pending.template % tuple(range(first_seq, first_seq + pending.count))
    start, left = 0, pending.count
    while (end := lines.find(b"\n", start + BATCH_BYTES, -1) + 1) > 0:
        count = lines.count(b"\n", start, end)
        yield lines[start:end], count
        start, left = end, left - count
    yield lines[start:], left

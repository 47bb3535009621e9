"""Stored events: batches of ready-made JSON lines, trimmed by age and size."""

import sqlite3
from collections import Counter
from collections.abc import Sequence

import lz4.block
from msgspec import Struct

from waved.bus.filters import EVERYTHING, Filter, Topic
from waved.core.clock import now_ms
from waved.store.journal import Journal
from waved.store.notes import Notes
from waved_protocol import codec

# What SQLite spends on a row beside its lines, so that the size limit is about the file.
ROW_OVERHEAD_BYTES = 32
READ_BYTES = 256 * 1024
TRIM_ROWS = 5000
# Compressing a page of lines takes a third of the time that writing and syncing it does.
COMPRESS_FROM_BYTES = 4096
# A key is stored twice: in its row and in its index.
_KEY_BYTES = f"coalesce(sum(2 * length(key) + {ROW_OVERHEAD_BYTES}), 0)"


class Batch(Struct):
    """Consecutive events, as runs of lines that share a topic."""

    first_seq: int
    last_seq: int
    runs: list[tuple[Topic, bytes]]
    lines: bytes
    stored_bytes: int = 0
    keys: list[tuple[int, str]] = []
    """The `publish` requests that end in this batch: the last `seq` and the key of each."""

    def select(self, wanted: Filter) -> bytes:
        if wanted == EVERYTHING:
            return self.lines
        chosen = [lines for topic, lines in self.runs if wanted.matches(topic)]
        return self.lines if len(chosen) == len(self.runs) else b"".join(chosen)


class Archive:
    def __init__(self, journal: Journal, notes: Notes) -> None:
        self._journal = journal
        self._notes = notes
        self.reader_gaps: Counter[str] = Counter()
        self.trimmed = notes.get("events:trimmed", int, 0)
        """Events up to this `seq` are gone."""
        newest, self.size = journal.db.execute(
            "SELECT max(last_seq), coalesce(sum(length(lines) + ?), 0) FROM event_batches",
            (ROW_OVERHEAD_BYTES,),
        ).fetchone()
        self.size += journal.db.execute(f"SELECT {_KEY_BYTES} FROM publish_keys").fetchone()[0]
        self.head: int = newest or self.trimmed

    def find_key(self, key: str) -> int | None:
        """The `seq` of the last event that was published with `key`, while that is stored."""
        query = "SELECT seq FROM publish_keys WHERE key = ? AND seq > ?"
        row = self._journal.db.execute(query, (key, self.trimmed)).fetchone()
        return row[0] if row else None

    def write(self, db: sqlite3.Connection, batches: Sequence[Batch]) -> None:
        now = now_ms()
        for batch in batches:
            compressed = len(batch.lines) >= COMPRESS_FROM_BYTES
            stored = lz4.block.compress(batch.lines) if compressed else batch.lines
            batch.stored_bytes = len(stored)
            db.execute(
                "INSERT INTO event_batches VALUES (?, ?, ?, ?, ?)",
                (batch.last_seq, batch.first_seq, now, stored, compressed),
            )
            if batch.keys:
                batch.stored_bytes += sum(
                    2 * len(key) + ROW_OVERHEAD_BYTES for _, key in batch.keys
                )
                db.executemany("INSERT INTO publish_keys VALUES (?, ?)", batch.keys)

    def committed(self, batch: Batch) -> None:
        self.head = batch.last_seq
        self.size += batch.stored_bytes + ROW_OVERHEAD_BYTES

    def read(self, since: int, wanted: Filter) -> tuple[bytes, int]:
        """The next stretch of matching lines after `since`, and the `seq` that it reaches."""
        if since > self.head:
            return self.gap(self.head, "unknown_cursor"), self.head
        if since < self.trimmed:
            return self.gap(self.trimmed, "retention", first=since + 1), self.trimmed
        rows = self._journal.db.execute(
            "SELECT first_seq, last_seq, lines, compressed FROM event_batches WHERE last_seq > ?",
            (since,),
        )
        stretch, size = [], 0
        for first_seq, last_seq, stored, compressed in rows:
            lines = lz4.block.decompress(stored) if compressed else stored
            stretch.append(lines.split(b"\n", max(0, since + 1 - first_seq))[-1])
            since = last_seq
            size += len(lines)
            if size >= READ_BYTES:
                break
        rows.close()
        return wanted.select(b"".join(stretch)), since

    def trim(self, max_bytes: int, oldest_ms: int) -> bool:
        """Drop a bounded number of the oldest batches; say whether there may be more to drop."""
        rows = self._journal.db.execute(
            f"SELECT last_seq, stored_at, length(lines) + (SELECT {_KEY_BYTES} FROM publish_keys "
            "WHERE seq BETWEEN first_seq AND last_seq) FROM event_batches "
            "WHERE last_seq > ? LIMIT ?",
            (self.trimmed, TRIM_ROWS),
        )
        dropped = 0
        for last_seq, stored_at, length in rows:
            if self.size <= max_bytes and stored_at >= oldest_ms:
                break
            self.size -= length + ROW_OVERHEAD_BYTES
            self.trimmed = last_seq
            dropped += 1
        rows.close()
        if dropped:
            self._journal.execute("DELETE FROM event_batches WHERE last_seq <= ?", (self.trimmed,))
            self._journal.execute("DELETE FROM publish_keys WHERE seq <= ?", (self.trimmed,))
            self._notes.set("events:trimmed", self.trimmed)
        return dropped == TRIM_ROWS

    def gap(self, seq: int | None, reason: str, **fields: object) -> bytes:
        """A `gap` for one reader. Its `seq`, if any, is where that reader's cursor now stands."""
        self.reader_gaps[reason] += 1
        position = {} if seq is None else {"seq": seq}
        gap = {**position, "type": "gap", "ts": now_ms(), "reason": reason, **fields}
        return codec.encode(gap) + b"\n"

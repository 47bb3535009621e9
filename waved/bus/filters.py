"""Which events a reader wants."""

import fnmatch
import functools
import re
from itertools import compress
from typing import Any

from msgspec import Struct

from waved_protocol import codec
from waved_protocol.messages.events import EventQuery


class Topic(Struct, frozen=True, gc=False):
    """The fields of an event that filters look at."""

    type: str
    terminal: str | None = None
    session: str | None = None
    pane_id: int | str | None = None
    job: int | None = None


_topic_decoder = codec.Decoder(Topic)


class Filter(Struct, frozen=True, cache_hash=True):
    types: tuple[str, ...] = ()
    terminal: str | None = None
    session: str | None = None
    pane_id: str | None = None
    job: int | None = None

    @classmethod
    def of(cls, query: EventQuery[Any]) -> Filter:
        pane_id = None if query.pane_id is None else str(query.pane_id)
        return cls(tuple(query.types), query.terminal, query.session, pane_id, query.job)

    def matches(self, topic: Topic) -> bool:
        return topic.type == "gap" or (
            (self.job is None or self.job == topic.job)
            and (self.terminal is None or self.terminal == topic.terminal)
            and (self.session is None or self.session == topic.session)
            and (self.pane_id is None or self.pane_id == str(topic.pane_id))
            and (not self.types or _type_matches(self.types, topic.type))
        )

    def select(self, lines: bytes) -> bytes:
        """The stored lines that match."""
        if self == EVERYTHING:
            return lines
        topics = _topic_decoder.decode_lines(lines)
        distinct = set(topics)
        matching = set(filter(self.matches, distinct))
        if matching == distinct:
            return lines
        return b"".join(compress(lines.splitlines(True), map(matching.__contains__, topics)))


EVERYTHING = Filter()


@functools.lru_cache(maxsize=1024)
def _type_matches(globs: tuple[str, ...], event_type: str) -> bool:
    return any(re.match(fnmatch.translate(glob), event_type) for glob in globs)

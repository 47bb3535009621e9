"""The requests that publish and read events."""

import time

from msgspec import Raw

from waved.bus.filters import Filter
from waved.daemon.feature import Feature, Provisional, handles
from waved.daemon.peer import Peer
from waved.jobs.admission import plain_name
from waved_protocol.errors import WavedError
from waved_protocol.lines import END_OF_REPLAY
from waved_protocol.messages.events import Cursor, History, Publish, Subscribe

# A filter that matches little must not keep the loop to itself while it fills a page.
PAGE_SECONDS = 0.01
PAGE_BYTES = 4 * 1024 * 1024


class Events(Feature):
    name = "events"

    async def start(self) -> None:
        self.reload()

    def reload(self) -> None:
        bus, limits = self.daemon.bus, self.daemon.config.events
        bus.max_bytes, bus.max_age = limits.max_size, limits.max_age
        bus.trim()

    def tidy(self) -> None:
        self.daemon.bus.trim()

    @handles(Publish)
    def publish(self, request: Publish, peer: Peer) -> Provisional:
        bus = self.daemon.bus
        if key := request.key and plain_name("key", request.key):
            if first := bus.pending_by_key.get(key):
                return Provisional(lambda: Cursor(first.last_seq), lambda: None)
            if seq := bus.archive.find_key(key):
                return Provisional(lambda: Cursor(seq), None)
        self.daemon.journal.require_room()
        source = self.daemon.jobs.admission.job_around(peer)
        pending = bus.publish(request.events, source.job if source else None, key)
        return Provisional(
            lambda: Cursor(pending.last_seq), lambda: bus.withdraw(lambda other: other is pending)
        )

    @handles(Subscribe, writes=False)
    def subscribe(self, request: Subscribe, peer: Peer) -> Cursor:
        bus = self.daemon.bus
        if peer.subscription:
            raise WavedError("bad_request", "this connection is already subscribed; open another")
        self.daemon.journal.flush()
        since = request.since
        if since is None and not request.follow:
            since = bus.archive.trimmed
        subscription = peer.subscription = bus.subscribe(peer, Filter.of(request), since)
        if not request.follow:
            subscription.end_at(bus.head, lambda: _end_replay(peer))
        peer.on_close.append(lambda: bus.unsubscribe(subscription))
        return Cursor(bus.head)

    @handles(History, writes=False)
    def history(self, request: History, peer: Peer) -> dict[str, object]:
        self.daemon.journal.flush()
        archive, wanted = self.daemon.bus.archive, Filter.of(request)
        seq = archive.trimmed if request.since is None else request.since
        deadline = time.monotonic() + PAGE_SECONDS
        events: list[bytes] = []
        size = 0
        while seq != archive.head and len(events) < request.limit and size < PAGE_BYTES:
            lines, seq = archive.read(seq, wanted)
            events += lines.splitlines()
            size += len(lines)
            if time.monotonic() > deadline:
                break
        if len(events) > request.limit:
            del events[request.limit :]
            seq = _seq_of(events[-1])
        return {"events": Raw(b"[%s]" % b",".join(events)), "seq": seq, "head": archive.head}


def _end_replay(peer: Peer) -> None:
    peer.write(END_OF_REPLAY)
    peer.close()


def _seq_of(line: bytes) -> int:
    return int(line[len(b'{"seq":') : line.index(b",")])


FEATURE = Events

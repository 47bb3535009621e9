"""Each request line gets one answer, and what is accepted can be stored and read again.

The socket, the router, the bus and `publish` are the daemon's own. Every other request is only
encoded and decoded, as the store would do: running a fuzzer's commands would not be safe.
"""

import asyncio
import functools
import importlib
import json
import pkgutil
import socket
import tempfile
from pathlib import Path
from types import SimpleNamespace

from tests.fuzz.inputs import pieces
from waved.bus.bus import Bus
from waved.bus.feature import Events
from waved.bus.filters import Filter
from waved.client.calls import decode_events
from waved.daemon.feature import Feature, handles
from waved.daemon.peer import Peer
from waved.daemon.router import Router
from waved.store.database import open_database
from waved.store.journal import Journal
from waved.store.notes import Notes
from waved_protocol import codec, messages
from waved_protocol.messages.base import Done, Request
from waved_protocol.messages.events import Publish

SEEDS = [
    b'{"id":1,"op":"submit","argv":["make","\\udc80"],"cwd":"/src","env":{"A":"b"},"timeout":1.5}\n',
    b'{"id":"a","op":"publish","events":[{"name":"n","data":{"k":[1,"\xc3\xa9"]}},{"name":"m"}]}\n',
    b'\xef\xbb\xbf{"op":"subscribe","since":3,"types":["job_*"],"pane_id":1}\r\n\n{"op":"nope"}',
    b'{"id":2,"op":"stdin","job":7,"offset":0,"data":"eA==","end":true}\n[]\n\xff\n',
]


def _requests(base=Request):
    for request in base.__subclasses__():
        if (request.__struct_config__.tag or "A").islower():
            yield request
        yield from _requests(request)


def _round_trip(request):
    decoder = codec.Decoder(request)

    @handles(request, writes=False)
    def handler(self, asked, peer):
        assert decoder.decode(codec.encode(asked)) == asked
        return Done()

    return handler


class Bench:
    async def start(self):
        for module in pkgutil.iter_modules(messages.__path__, f"{messages.__name__}."):
            importlib.import_module(module.name)
        handlers = {each.__name__: _round_trip(each) for each in _requests() if each is not Publish}
        with tempfile.TemporaryDirectory() as folder:
            journal = Journal(open_database(":memory:"), Path(folder, "reserve"), lambda: None)
        self.bus = Bus(journal, Notes(journal))
        self.bus.max_bytes = 10_000_000
        jobs = SimpleNamespace(admission=SimpleNamespace(job_around=lambda peer: None))
        daemon = SimpleNamespace(bus=self.bus, journal=journal, jobs=jobs)
        feature = type("Bench", (Feature,), {**handlers, "publish": Events.publish})
        self.router = Router(journal, [feature(daemon)])
        return self

    async def exchange(self, data):
        loop = asyncio.get_running_loop()
        ours, theirs = socket.socketpair()
        _, peer = await loop.connect_accepted_socket(
            lambda: Peer(set(), self.router.receive), theirs
        )
        reader, writer = await asyncio.open_unix_connection(sock=ours)
        for piece in pieces(data):
            peer.data_received(piece)
        writer.write_eof()
        replies = await asyncio.wait_for(reader.read(), 30)
        writer.close()
        await writer.wait_closed()
        return replies


@functools.cache
def _bench():
    loop = asyncio.new_event_loop()
    return loop, loop.run_until_complete(Bench().start())


def check(data):
    loop, bench = _bench()
    seq = bench.bus.head
    replies = list(map(json.loads, loop.run_until_complete(bench.exchange(data)).splitlines()))
    assert len(replies) == sum(bool(line.strip()) for line in data.split(b"\n"))
    for reply in replies:
        assert "result" in reply or reply["error"]["code"] == "bad_request", reply
    while seq < bench.bus.head:
        lines, reached = bench.bus.archive.read(seq, Filter(types=("custom",)))
        assert [event["seq"] for event in decode_events(lines)] == [*range(seq + 1, reached + 1)]
        seq = reached

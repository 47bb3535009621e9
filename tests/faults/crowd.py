"""A thousand subscribers, of which some read nothing until the very end."""

import resource
import selectors
import time
import zlib
from contextlib import ExitStack
from statistics import quantiles

import psutil

from tests.support.sandbox import Sandbox
from tests.support.waiting import PATIENCE
from waved.client.connection import Connection

SINGLE_EVENTS = 100
BATCH = [{"name": "bulk", "data": "x" * 1000}] * 100
BATCHES_TO_CLOG, BATCHES_AFTER = 10, 30
# Keeping the later batches for each silent subscriber would take over 3 MB apiece.
GROWTH_PER_SILENT_MB = 0.1


class Audience:
    """Connections that are read together, each into a count of lines and a checksum."""

    def __init__(self, sockets):
        self.lines = dict.fromkeys(sockets, 0)
        self.checksums = dict.fromkeys(sockets, 0)
        self._selector = selectors.DefaultSelector()
        for sock in sockets:
            self._selector.register(sock, selectors.EVENT_READ)

    def read_up_to(self, count):
        """Returns the time at which each had that many lines."""
        arrivals = []
        while len(arrivals) < len(self.lines):
            ready = self._selector.select(PATIENCE)
            assert ready, f"only {len(arrivals)} subscribers have got {count} events"
            for key, _ in ready:
                sock = key.fileobj
                data = sock.recv(1 << 18)
                assert data, "a subscriber was disconnected"
                self.lines[sock] += data.count(b"\n")
                self.checksums[sock] = zlib.crc32(data, self.checksums[sock])
                if self.lines[sock] >= count:
                    arrivals.append(time.perf_counter())
        return arrivals


def crowd(subscribers, silent):
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, subscribers + 1024)), hard))
    with Sandbox() as sandbox, ExitStack() as stack:
        daemon = psutil.Process(sandbox.start().daemon.pid)
        memory = {"alone": daemon.memory_info().rss}
        lines = [stack.enter_context(sandbox.connect()) for _ in range(subscribers)]
        [start] = {line.ask(op="subscribe")["result"]["seq"] for line in lines}
        sleepers = Audience([line.socket for line in lines[:silent]])
        readers = Audience([line.socket for line in lines[silent:]])
        publisher = Connection(sandbox.socket)

        def deliver(events):
            began = time.perf_counter()
            count = publisher.request("publish", events=events)["seq"] - start
            return [1000 * (arrival - began) for arrival in readers.read_up_to(count)]

        for _ in range(BATCHES_TO_CLOG):
            deliver(BATCH)
        memory["clogged"] = daemon.memory_info().rss
        delays = [delay for _ in range(SINGLE_EVENTS) for delay in deliver([{"name": "single"}])]
        for _ in range(BATCHES_AFTER):
            deliver(BATCH)
        memory["at_the_end"] = daemon.memory_info().rss
        stored = b"".join(publisher.event_lines(since=start, follow=False))
        sleepers.read_up_to(stored.count(b"\n"))
        memory["caught_up"] = daemon.memory_info().rss

    violations = []
    if {*readers.checksums.values(), *sleepers.checksums.values()} != {zlib.crc32(stored)}:
        violations.append("a subscriber's stream differs from the stored one")
    if memory["at_the_end"] - memory["clogged"] > (5 + silent * GROWTH_PER_SILENT_MB) * 1e6:
        violations.append("the daemon's memory grows with what silent subscribers have not read")
    cuts = quantiles(delays, n=100)
    return {
        "events": stored.count(b"\n"),
        "daemon_memory_mb": {when: round(size / 1e6, 1) for when, size in memory.items()},
        "publish_to_reader_ms": {"p50": round(cuts[49], 1), "p99": round(cuts[98], 1)},
        "violations": violations,
    }

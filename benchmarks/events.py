"""Fan-out beside Redis and NATS, with the same bare clients for all three."""

import functools
import json
import multiprocessing
import os
import random
import select
import socket
import statistics
import time
from collections import deque
from itertools import islice

from benchmarks import peers
from benchmarks.measure import Row, command, daemon, medians, missing, ms, rates
from benchmarks.paced_mux import paced_mux

SUBSCRIBERS, ROUNDS = 16, 7
STAGES = (b"build", b"lint", b"unit tests", b"package", b"migrate", b"roll out", b"smoke test")


@functools.cache
def _payloads(count, files):
    """All different, since waved compresses what it stores: 64 bytes, and 50 for each file.

    Each holds one `~`, which no protocol here adds, so that counting them needs no parser.
    """
    chance = random.Random(0)

    def file():
        fields = (chance.choice(STAGES), chance.getrandbits(48), chance.randrange(100_000))
        return b'{"path":"%s/%012x","bytes":%d}' % fields

    def payload():
        fields = (chance.choice(STAGES), chance.randrange(100_000), chance.getrandbits(32))
        listed = b',"files":[%s]' % b",".join(file() for _ in range(files)) if files else b""
        return b'{"stage":"%s","build":%d,"commit":"%08x","by":"~ci"%s}' % (*fields, listed)

    return [payload() for _ in range(count)]


class Waved:
    subscribe = b'{"op":"subscribe","types":["custom"]}\n'
    subscribed = b"\n"

    @staticmethod
    def publish(payloads):
        events = b",".join(b'{"name":"deploy","data":%s}' % data for data in payloads)
        return b'{"op":"publish","events":[%s]}\n' % events, b"\n", 1


class Redis:
    subscribe = b"SUBSCRIBE deploy\r\n"
    subscribed = b":1\r\n"

    @staticmethod
    def publish(payloads):
        one = b"*3\r\n$7\r\nPUBLISH\r\n$6\r\ndeploy\r\n$%d\r\n%s\r\n"
        return b"".join(one % (len(data), data) for data in payloads), b"\n", len(payloads)


class SyncedRedis(Redis):
    """Also adds each event to a stream, and syncs that before it answers, as waved does."""

    @staticmethod
    def publish(payloads):
        add = b"*5\r\n$4\r\nXADD\r\n$1\r\ns\r\n$1\r\n*\r\n$1\r\nd\r\n$%d\r\n%s\r\n"
        published, mark, count = Redis.publish(payloads)
        return b"".join(add % (len(data), data) for data in payloads) + published, mark, 3 * count


class Nats:
    subscribe = b'CONNECT {"verbose":false}\r\nSUB deploy 1\r\nPING\r\n'
    subscribed = b"PONG\r\n"

    @staticmethod
    def publish(payloads):
        messages = (b"PUB deploy %d\r\n%s\r\n" % (len(data), data) for data in payloads)
        return b"".join(messages) + b"PING\r\n", b"PONG\r\n", 1


def _await(sock, mark, times=1):
    seen = b""
    while seen.count(mark) < times:
        seen += (data := sock.recv(65536))
        assert data, "the server hung up"


def _drain(subscribers, total):
    """Count the first subscriber's events, and expect as many bytes from each of the others.

    Scanning all sixteen streams would make this reader, not the server, the slowest part.
    """
    received = {sock.fileno(): 0 for sock in subscribers}
    first, buffer, poller = subscribers[0].fileno(), bytearray(1 << 20), select.epoll()
    for fd in received:
        poller.register(fd, select.EPOLLIN)
    ended = False
    while not ended or min(received.values()) < received[first]:
        for fd, _ in poller.poll():
            size = os.readv(fd, [buffer])
            assert size, "the server dropped a subscriber"
            received[fd] += size
            if fd == first:
                total -= buffer.count(b"~", 0, size)
                ended = not total and buffer[size - 1] == ord("\n")


def _fan_out(protocol, connect, total, batch, files=0):
    """From the first publication until the last subscriber has the last event."""
    subscribers = [connect() for _ in range(SUBSCRIBERS)]
    for sock in subscribers:
        sock.sendall(protocol.subscribe)
        _await(sock, protocol.subscribed)
    publisher = connect()
    if protocol is Nats:
        publisher.sendall(b'CONNECT {"verbose":false}\r\n')
    payloads = _payloads(total, files)
    requests = [protocol.publish(payloads[at : at + batch]) for at in range(0, total, batch)]
    reader = multiprocessing.get_context("fork").Process(target=_drain, args=(subscribers, total))
    reader.start()
    start = time.perf_counter()
    for request, mark, times in requests:
        publisher.sendall(request)
        _await(publisher, mark, times)
    reader.join()
    took = time.perf_counter() - start
    assert reader.exitcode == 0
    for sock in (publisher, *subscribers):
        sock.close()
    return took


def fan_out():
    for total, batch, files in ((200_000, 500, 0), (20_000, 50, 20), (5_000, 1, 0)):
        with daemon() as box:
            servers = {
                "waved": (Waved, peers.connector(socket.AF_UNIX, box.socket)),
                "Redis": (Redis, peers.redis(box)),
                "Redis, syncing": (SyncedRedis, peers.redis(box, syncing=True)),
                "NATS": (Nats, peers.nats(box)),
            }
            present = {name: server for name, server in servers.items() if server[1]}
            rounds = [
                {name: _fan_out(*way, total, batch, files) for name, way in present.items()}
                for _ in range(ROUNDS)
            ]
        took = {name: statistics.median(each[name] for each in rounds) for name in present}
        size = " of 1 KB" if files else ""
        work = f"{total:,} events{size}, {batch} a request, to {SUBSCRIBERS} subscribers"
        for peer in list(servers)[1:]:
            if peer in took:
                yield rates(work, total, took["waved"], peer, took[peer])
            else:
                yield missing(work, peer)


def event_clients():
    count = 200_000
    rule = '[rules.r]\ntype = "custom"\nwhen.name = "go"\nrun = "true"\nrate = "1000/s"'
    with daemon(rule) as box, box.connect() as raw, box.connect() as endings:
        for at in range(0, count, 500):
            raw.socket.sendall(Waved.publish(_payloads(count, 0)[at : at + 500])[0])
            raw.receive()
        cli = functools.partial(command, box.env, "wavectl", "events", "--no-follow")
        replays = {
            "`wavectl events`": cli(),
            "`wavectl events --type`, all matching": cli("--type", "custom"),
            "`wavectl events --type`, none matching": cli("--type", "job_*"),
            "the Python client": lambda: deque(islice(box.client.events(since=0), count), 0),
        }
        for way, took in medians(replays, 5, warm_up=1).items():
            yield Row(f"replaying {count:,} events, {way}", f"{count / took:,.0f}/s")
        endings.ask(op="subscribe", types=["job_finished"])
        singles = {
            "publishing one event, `wavectl publish`": command(box.env, "wavectl", "publish", "n"),
            "publishing one event, the Python client": lambda: box.client.publish("n"),
            "an event to the end of its rule's job": lambda: (
                box.client.publish("go"),
                endings.receive(),
            ),
        }
        for work, took in medians(singles, 100).items():
            yield Row(work, ms(took))


def mux_latency():
    count = 5000
    with daemon() as box, paced_mux(box, count, rate=1000) as begin, box.connect() as raw:
        raw.ask(op="subscribe", types=["title_changed"])
        begin()
        delays = []
        while len(delays) < count:
            line = raw.reader.readline()
            now = time.monotonic()
            delays.append(now - float(json.loads(line)["title"]))
    cuts = statistics.quantiles(delays, n=100)
    work = "mux frame to subscriber, 1,000 a second"
    yield Row(f"{work}: median, p99", f"{ms(cuts[49])}, {ms(cuts[98])}")

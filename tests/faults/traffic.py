"""Clients that keep jobs and events flowing, and note all that they are told."""

import itertools
import json
import os
import random
import subprocess
import threading
import time
import traceback
from dataclasses import dataclass

from waved.client import Client
from waved.client.connection import Connection
from waved_protocol.errors import WavedError
from waved_protocol.messages.jobs import Job, ListJobs

SUBMITTERS = 6
LAST_EVENT = "the end"
RUNS = "runs"
FILTER = ["job_finished", "custom"]


@dataclass
class Order:
    """A job as it was asked for, and what became of it."""

    token: str
    script: str
    options: dict
    stdout: bytes
    state: str = "succeeded"
    exit_code: int = 0
    piped: bytes = b""
    """Input for `wavectl run` to stream. Other jobs go through the Python client."""
    refusal: str | None = None
    id: int | None = None
    record: Job | None = None
    output_is_exact: bool = False

    def judge(self, stdout, stderr):
        self.output_is_exact = (stdout, stderr) == (self.stdout, f"{self.token}\n".encode())


def make_order(token, chance):
    """Each script first signs a file outside waved's state, so that runs can be counted."""
    sign = f'echo "{token} $WAVED_ATTEMPT" >>{RUNS}; echo {token} >&2'
    lines = chance.choice([0, 1, 10, 10, 300, 8000])
    pause = chance.choice([0, 0, 0.02, 0.2, 0.6])
    stdout = "".join(f"{n}\n" for n in range(1, lines + 1)).encode() + b"\xff\0end"
    script = rf"{sign}; seq 1 {lines}; sleep {pause}; printf '\377\000end'"
    stubborn = f"{sign}; sleep 600 & (trap '' TERM HUP; sleep 600) & wait"
    match chance.randrange(12):
        case 0:
            return Order(token, f"{script}; exit 3", {"retries": 1}, stdout, "failed", 3)
        case 1:
            return Order(token, f"{script}; cat", {"stdin": token}, stdout + token.encode())
        case 2:
            return Order(token, script, {"delay": 0.1}, stdout)
        case 3:
            return Order(token, stubborn, {}, b"", "cancelled")
        case 4:
            return Order(token, stubborn, {"timeout": 0.3}, b"", "timed_out")
        case 5:
            piped = chance.randbytes(150_000)
            return Order(token, f"{script}; cat", {}, stdout + piped, piped=piped)
    return Order(token, script, {}, stdout)


class Subscriber:
    """Keeps every line. It can be stalled, and dropped: it then resumes from its last `seq`."""

    def __init__(self, socket, types):
        self.types = types
        self.lines = []
        self.reading = threading.Event()
        self.reading.set()
        self.dropped = False
        self._socket = socket

    def run(self):
        while True:
            since = json.loads(self.lines[-1])["seq"] if self.lines else 0
            self.dropped = False
            blocks = patient(Connection(self._socket)).event_lines(since=since, types=self.types)
            for block in blocks:
                self.reading.wait()
                if self.dropped:
                    break
                self.lines += block.splitlines()
                if LAST_EVENT.encode() in block:
                    return
            blocks.close()


def patient(connection):
    """Let even its first request wait for a daemon that is down."""
    connection.reached = True
    return connection


class Traffic:
    def __init__(self, sandbox, terminal, seed, rest):
        """`rest` is each submitter's mean pause between jobs, in seconds."""
        self.orders = []
        self.acknowledged = {}
        """The `seq` of each batch's last event, by the batch's number."""
        self.refused = set()
        self.crashes = []
        self.subscribers = [Subscriber(sandbox.socket, types) for types in ([], [], FILTER)]
        self._sandbox, self._terminal, self._rest = sandbox, terminal, rest
        self._ending = threading.Event()
        self.readers = [self._start(subscriber.run) for subscriber in self.subscribers]
        self.writers = [
            self._start(self._submit, n, random.Random(f"{seed} {n}"), self._client())
            for n in range(SUBMITTERS)
        ]
        self.writers.append(self._start(self._publish, random.Random(f"{seed} events")))

    def wind_down(self):
        self._ending.set()

    def _client(self):
        client = Client(self._sandbox.socket)
        client.status()
        return client

    def _start(self, work, *args):
        def guarded():
            try:
                work(*args)
            except Exception:
                self.crashes.append(traceback.format_exc())

        thread = threading.Thread(target=guarded, daemon=True)
        thread.start()
        return thread

    def _submit(self, submitter, chance, client):
        for serial in itertools.count():
            if self._ending.wait(chance.uniform(0, 2 * self._rest)):
                return
            order = make_order(f"t{submitter}-{serial}", chance)
            self.orders.append(order)
            if order.piped:
                self._through_wavectl(order, client)
            else:
                self._through_the_client(order, client)
            order.stdout = order.piped = b""
            if order.refusal:
                self._ending.wait(0.1)

    def _through_the_client(self, order, client):
        sandbox = self._sandbox
        place = {"cwd": str(sandbox.work), "env": sandbox.env, "on": self._terminal}
        try:
            argv = ["/bin/sh", "-c", order.script]
            order.id = client.submit(argv, label=order.token, **place, **order.options).id
        except WavedError as error:
            order.refusal = error.code
            return
        if order.state == "cancelled":
            client.wait(order.id, 0.2)
            client.cancel(order.id)
        order.record = client.wait(order.id)
        order.judge(*(self._read(client, order.id, stream) for stream in ("stdout", "stderr")))

    def _through_wavectl(self, order, client):
        sandbox = self._sandbox
        options = ["--on", self._terminal, "--label", order.token, "-c", order.script]
        done = subprocess.run(
            [sandbox.bin / "wavectl", "run", *options],
            input=order.piped,
            capture_output=True,
            cwd=sandbox.work,
            env=sandbox.env,
        )
        jobs = client.call(ListJobs(label=order.token)).jobs
        if not jobs:
            order.refusal = f"wavectl {done.returncode}"
            return
        [order.record] = jobs
        order.id = order.record.id
        order.judge(done.stdout, done.stderr)
        assert (done.returncode == 0) == (order.record.state == "succeeded"), (done.stderr, jobs)

    def _read(self, client, job, stream):
        """A daemon without descriptors cannot open the file, and says so."""
        for _ in range(200):
            try:
                return client.output(job, stream)
            except WavedError as error:
                if "Too many open files" not in error.message:
                    raise
                time.sleep(0.1)
        raise TimeoutError(f"the output of job {job} stays unreadable")

    def _publish(self, chance):
        connection = patient(Connection(self._sandbox.socket))
        for batch in itertools.count():
            if self._ending.wait(chance.uniform(0, 0.1)):
                return
            size = chance.choice([1, 1, 1, 5, 60])
            events = [
                {"name": "load", "data": [batch, n, size, os.urandom(100).hex()]}
                for n in range(size)
            ]
            try:
                cursor = connection.request("publish", events=events, key=f"batch-{batch}")
                self.acknowledged[batch] = cursor["seq"]
            except WavedError:
                self.refused.add(batch)

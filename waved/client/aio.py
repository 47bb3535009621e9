"""The asyncio client."""

import asyncio
import itertools
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import suppress
from typing import Self, Unpack

from waved.client import calls, wire
from waved.client.calls import Completed, EventFilter, Options, Word
from waved.client.connection import READ_BYTES
from waved.client.dial import FOREVER, RECONNECT_SECONDS, dial, gone_for, try_to_connect
from waved_protocol.lines import LineSplitter
from waved_protocol.messages.base import Request
from waved_protocol.messages.daemon import Snapshot, Status
from waved_protocol.messages.events import Event
from waved_protocol.messages.jobs import Cancel, Job, Show, Stream, Wait

Streams = tuple[asyncio.StreamReader, asyncio.StreamWriter]

_ID_PREFIX = len(b'{"id":')


class AsyncClient:
    """Like `Client`. Any number of calls may be under way at once, on one connection."""

    def __init__(self, socket: str | None = None, autostart: bool = True) -> None:
        self._path = socket
        self._autostart = autostart
        self._ids = itertools.count(1)
        self._replies: dict[bytes, asyncio.Future[bytes | None]] = {}
        self._writer: asyncio.StreamWriter | None = None
        self._reading: asyncio.Task[None] | None = None
        self._connecting = asyncio.Lock()
        self._closed = False

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        """Calls that are under way raise `unavailable`."""
        self._closed = True
        if self._writer and self._reading:
            self._writer.transport.abort()
            await self._reading

    async def call[R](self, request: Request[R]) -> R:
        """Send any request from `waved_protocol.messages`."""
        request_id = next(self._ids)
        line, resend = calls.encode_request(request, request_id)
        while not self._closed:
            writer = self._writer or await self._connect()
            reply = self._replies[b"%d" % request_id] = asyncio.get_running_loop().create_future()
            writer.write(line)
            if answer := await reply:
                return calls.decode_reply(request, answer)
            if not resend:
                break
        raise wire.unanswered()

    async def submit(self, argv: Sequence[Word], **options: Unpack[Options]) -> Job:
        return await self.call(calls.submission(argv, **options))

    async def run(self, argv: Sequence[Word], **options: Unpack[Options]) -> Completed:
        return await self._follow(calls.running(calls.submission(argv, **options)))

    async def wait(self, job: int, timeout: float | None = None) -> Job:
        return await self.call(Wait(job=job, timeout=timeout))

    async def show(self, job: int) -> Job:
        return await self.call(Show(job=job))

    async def cancel(self, job: int) -> Job:
        return await self.call(Cancel(job=job))

    async def output(self, job: int, stream: Stream = "stdout") -> bytes:
        return await self._follow(calls.reading(job, stream))

    async def status(self) -> Snapshot:
        return await self.call(Status())

    async def publish(self, name: str, data: object = None, key: str | None = None) -> int:
        return (await self.call(calls.publication(name, data, key))).seq

    async def events(self, **wanted: Unpack[EventFilter]) -> AsyncIterator[Event]:
        place = wire.EventReader(dict(wanted))
        reader, writer = await self._dial()
        while True:
            try:
                writer.write(place.request())
                while data := await reader.read(READ_BYTES):
                    for event in calls.decode_events(place.feed(data)):
                        yield event
            except ConnectionError:
                pass
            finally:
                writer.close()
            reader, writer = await self._redial(FOREVER)

    async def _follow[T](self, steps: calls.Steps[T]) -> T:
        result = None
        while True:
            try:
                step = steps.send(result)
            except StopIteration as end:
                outcome: T = end.value
                return outcome
            result = await (asyncio.to_thread(step) if callable(step) else self.call(step))

    async def _connect(self) -> asyncio.StreamWriter:
        async with self._connecting:
            if self._writer is None:
                opening = self._redial(RECONNECT_SECONDS) if self._reading else self._dial()
                reader, self._writer = await opening
                self._reading = asyncio.create_task(self._read(reader, self._writer))
            return self._writer

    async def _dial(self) -> Streams:
        sock = await asyncio.to_thread(dial, self._path, self._autostart)
        return await asyncio.open_unix_connection(sock=sock)

    async def _redial(self, patience: float) -> Streams:
        deadline = time.monotonic() + patience
        while time.monotonic() < deadline:
            await asyncio.sleep(0.05)
            if sock := await asyncio.to_thread(try_to_connect, self._path):
                return await asyncio.open_unix_connection(sock=sock)
        raise gone_for(patience)

    async def _read(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        lines = LineSplitter()
        try:
            with suppress(ConnectionError):
                while data := await reader.read(READ_BYTES):
                    for line in filter(None, lines.feed(data)):
                        self._answer(line[_ID_PREFIX : line.index(b",")], line)
        finally:
            self._writer = None
            writer.close()
            for request_id in list(self._replies):
                self._answer(request_id, None)

    def _answer(self, request_id: bytes, line: bytes | None) -> None:
        if request_id == b"null":
            # An error of the whole connection, such as the daemon's failure to start.
            for pending_id in list(self._replies):
                self._answer(pending_id, line)
        reply = self._replies.pop(request_id, None)
        if reply and not reply.done():
            reply.set_result(line)

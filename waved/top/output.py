"""The end of a job's output, as plain wrapped lines, followed over the socket."""

import asyncio
from collections import deque
from collections.abc import Callable, Sequence

from msgspec import Struct
from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from waved.client import AsyncClient
from waved.core.plain_text import plain_text
from waved.core.sanitize import Sanitizer
from waved.top.board import has_all
from waved.top.table import Cell, Column, Rows, Target
from waved_protocol.errors import WavedError
from waved_protocol.messages.jobs import Output, Stream, Watch
from waved_protocol.text import printable

MAX_LINES = 2000
TAIL_BYTES = 64 * 1024
PAUSE_SECONDS = 0.1
STREAMS: dict[Stream, str] = {"stderr": "dim", "stdout": ""}


class Line(Struct, eq=False, gc=False):
    text: str
    style: str


class _Tail:
    """One stream: how far it has been read, and its unfinished last line."""

    def __init__(self, seen: int = 0) -> None:
        self.seen = seen
        self.sanitizer = Sanitizer()
        self.partial = b""
        self.partial_lines: list[Line] = []


class OutputRows(Rows):
    nothing = " No output yet."
    newest_last = True
    columns = (Column("", share=1),)

    def __init__(self, job: int) -> None:
        self.title = f"Job {job}"
        self.job = job
        self._width = 80
        self._console = Console()
        self._lines: deque[Line] = deque(maxlen=MAX_LINES)
        self._tails: dict[Stream, _Tail] = {}

    def keys(self, words: list[str]) -> list[Line]:
        partial = (line for tail in self._tails.values() for line in tail.partial_lines)
        return [line for line in (*self._lines, *partial) if not words or has_all(line.text, words)]

    def cells(self, key: Line) -> Sequence[Cell]:
        return ((key.text, key.style),)

    def target(self, key: Line) -> Target:
        return Target(job=self.job)

    async def follow(self, path: str | None, width: int, changed: Callable[[], None]) -> None:
        """From the latest output until the job has ended."""
        self._width = width
        # Its own connection, since the daemon keeps a job for as long as a reader is connected.
        async with AsyncClient(path, autostart=False) as client:
            attempt, block = 0, False
            while True:
                try:
                    attempt, ended = await self._read(client, attempt, block)
                except WavedError as error:
                    ended = error.code != "unavailable"
                    if ended:
                        self._lines.append(Line(error.message, "red"))
                changed()
                if ended:
                    return
                block = bool(attempt)
                await asyncio.sleep(PAUSE_SECONDS)

    async def _read(self, client: AsyncClient, attempt: int, block: bool) -> tuple[int, bool]:
        """Returns the attempt that is shown, and whether the job has ended."""
        seen = {f"{stream}_seen": tail.seen for stream, tail in self._tails.items()}
        watch = Watch(job=self.job, attempt=attempt, block=block, **seen)
        job = (await client.call(watch)).job
        if max(1, job.attempt) != attempt:
            attempt = max(1, job.attempt)
            self._lines.clear()
            self._tails = {stream: _Tail() for stream in STREAMS}
        for stream in STREAMS:
            size = getattr(job, f"{stream}_bytes")
            if size - self._tails[stream].seen > TAIL_BYTES:
                self._tails[stream] = _Tail(size - TAIL_BYTES)
                self._lines.append(Line(f"… `wavectl logs {self.job}` has all of it", "yellow"))
            offset = self._tails[stream].seen
            request = Output(
                job=self.job, stream=stream, attempt=attempt, offset=offset, limit=TAIL_BYTES
            )
            self._add(stream, (await client.call(request)).data)
        return attempt, job.finished_at is not None

    def _add(self, stream: Stream, data: bytes) -> None:
        tail = self._tails[stream]
        tail.seen += len(data)
        *whole, partial = (tail.partial + tail.sanitizer.feed(data)).split(b"\n")
        for line in whole[-MAX_LINES:]:
            self._lines += self._wrap(line, stream)
        tail.partial = partial[-TAIL_BYTES:]
        tail.partial_lines = self._wrap(tail.partial, stream) if partial else []

    def _wrap(self, line: bytes, stream: Stream) -> list[Line]:
        text = printable(plain_text(line).expandtabs())
        if cell_len(text) <= self._width:
            return [Line(text, STREAMS[stream])]
        parts = Text(text).wrap(self._console, self._width)
        return [Line(part.plain, STREAMS[stream]) for part in parts]

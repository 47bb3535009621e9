"""The blocking client."""

from collections.abc import Iterator, Sequence
from typing import Self, Unpack

from waved.client import calls
from waved.client.calls import Completed, EventFilter, Options, Word
from waved.client.connection import Connection
from waved_protocol.messages.base import Request
from waved_protocol.messages.daemon import Snapshot, Status
from waved_protocol.messages.events import Event
from waved_protocol.messages.jobs import Cancel, Job, Show, Stream, Wait


class Client:
    """A connection to the daemon, for one thread at a time.

    Refusals raise `WavedError`. A call rides through a restart of the daemon if repeating it is
    harmless, which holds for all that queue, publish or read; others raise `unavailable`.
    """

    def __init__(self, socket: str | None = None, autostart: bool = True) -> None:
        """With no `socket`, the daemon is found as `wavectl` finds it, and started if need be."""
        self._place = (socket, autostart)
        self._connection = Connection(*self._place)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._connection.close()

    def call[R](self, request: Request[R]) -> R:
        """Send any request from `waved_protocol.messages`."""
        line, resend = calls.encode_request(request, 0)
        return calls.decode_reply(request, self._connection.exchange(line, resend))

    def submit(self, argv: Sequence[Word], **options: Unpack[Options]) -> Job:
        return self.call(calls.submission(argv, **options))

    def run(self, argv: Sequence[Word], **options: Unpack[Options]) -> Completed:
        """Submit, wait, and read the output. A job that fails is a result, not an error."""
        return self._follow(calls.running(calls.submission(argv, **options)))

    def wait(self, job: int, timeout: float | None = None) -> Job:
        """The final record, or the current one after `timeout`."""
        return self.call(Wait(job=job, timeout=timeout))

    def show(self, job: int) -> Job:
        return self.call(Show(job=job))

    def cancel(self, job: int) -> Job:
        return self.call(Cancel(job=job))

    def output(self, job: int, stream: Stream = "stdout") -> bytes:
        return self._follow(calls.reading(job, stream))

    def status(self) -> Snapshot:
        return self.call(Status())

    def publish(self, name: str, data: object = None, key: str | None = None) -> int:
        return self.call(calls.publication(name, data, key)).seq

    def events(self, **wanted: Unpack[EventFilter]) -> Iterator[Event]:
        """Events for ever, on a connection of their own, with no hole or repeat at restarts.

        Without `since`, they start when iteration does.
        """
        for lines in Connection(*self._place).event_lines(**wanted):
            yield from calls.decode_events(lines)

    def _follow[T](self, steps: calls.Steps[T]) -> T:
        result = None
        while True:
            try:
                step = steps.send(result)
            except StopIteration as end:
                outcome: T = end.value
                return outcome
            result = step() if callable(step) else self.call(step)

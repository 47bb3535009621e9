"""What the blocking and the asyncio client share: requests in, typed results out."""

import functools
import os
import threading
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import suppress
from typing import Any, TypedDict, Unpack

from msgspec import Raw, Struct
from msgspec.structs import replace

from waved.client import wire
from waved_protocol import codec
from waved_protocol.errors import WavedError
from waved_protocol.messages.base import Request, result_type
from waved_protocol.messages.events import CustomEvent, Event, Publish
from waved_protocol.messages.jobs import Job, Output, Position, Stream, Submit, Wait, Watch

# Larger pieces are slower: each would need fresh memory, here and in the daemon.
PIECE_BYTES = 1024 * 1024

Word = str | bytes | os.PathLike[str]
"""An argument or a path, as `subprocess` takes it."""

type Steps[T] = Generator[Request[Any] | Callable[[], object], Any, T]
"""Yields requests and blocking work, is sent their results, and returns a `T`."""


class Options(TypedDict, total=False):
    """The fields of `Submit`. `cwd`, `env` and `umask` default to this process's."""

    cwd: Word
    env: dict[str, str]
    set_env: dict[str, str]
    umask: int
    stdin: str | bytes
    stdin_file: Word
    on: str
    session: str
    tab: str
    target: str
    position: Position
    size: int
    timeout: float
    queue: str
    priority: int
    after: list[int]
    retries: int
    delay: float
    label: str
    key: str
    keep: bool
    notify: bool


class EventFilter(TypedDict, total=False):
    since: int
    types: list[str]
    terminal: str
    session: str
    pane_id: int | str
    job: int


class Completed(Struct):
    job: Job
    stdout: bytes
    stderr: bytes


class Refusal(Struct):
    code: str
    message: str


class Reply[T](Struct):
    result: T | None = None
    error: Refusal | None = None


_event_decoder = codec.Decoder(Event)
# The umask is read by setting it, so a second thread would read, and then restore, a wrong one.
_reading_umask = threading.Lock()


@functools.cache
def _reply_decoder(request: type[Request[Any]]) -> codec.Decoder[Reply[Any]]:
    return codec.Decoder(Reply[result_type(request)])  # type: ignore[misc]


def encode_request(request: Request[Any], request_id: int) -> tuple[bytes, bool]:
    """The line, and whether it may be sent again. Whatever takes a key gets one."""
    keyed = "key" in request.__struct_fields__
    changes: dict[str, Any] = {"id": request_id}
    if keyed:
        changes["key"] = getattr(request, "key", None) or wire.new_key()
    line = wire.checked_size(codec.encode(replace(request, **changes)) + b"\n")
    return line, keyed or request.__struct_config__.tag in wire.REPEATABLE_OPS


def decode_reply[R](request: Request[R], line: bytes) -> R:
    reply = _reply_decoder(type(request)).decode(line)
    if reply.error:
        raise WavedError(reply.error.code, reply.error.message)
    result: R = reply.result  # type: ignore[assignment]
    return result


def decode_events(lines: bytes) -> Iterator[Event]:
    return map(_event_decoder.decode, lines.splitlines())


def submission(argv: Sequence[Word], **options: Unpack[Options]) -> Submit:
    """Bytes become text here, since the encoder would send them as base64."""
    if isinstance(argv, str | bytes):
        raise TypeError("argv is a list of arguments; for shell text, pass ['sh', '-c', text]")
    with _reading_umask:
        caller = wire.caller_fields()
    fields: dict[str, Any] = dict(options)
    for name in ("cwd", "stdin_file"):
        if fields.get(name):
            fields[name] = os.path.join(caller["cwd"], wire.decode_word(fields[name]))
    for name in ("env", "set_env"):
        if fields.get(name):
            fields[name] = {
                wire.decode_word(key): wire.decode_word(it) for key, it in fields[name].items()
            }
    if isinstance(fields.get("stdin"), bytes | bytearray | memoryview):
        fields["stdin"] = str(fields["stdin"], "utf-8", "surrogateescape")
    return Submit(argv=list(map(wire.decode_word, argv)), **caller | fields)


def publication(name: str, data: object, key: str | None) -> Publish:
    return Publish(events=[CustomEvent(name, Raw(codec.encode(data)))], key=key)


def reading(job: int, stream: Stream) -> Steps[bytes]:
    chunk = yield Output(job=job, stream=stream, limit=PIECE_BYTES)
    pieces, offset = [chunk.data], len(chunk.data)
    if offset < chunk.size:
        state = yield Watch(job=job, attempt=chunk.attempt, block=False)
        whole: bytes = yield functools.partial(_read, getattr(state, f"{stream}_path"), chunk.size)
        # A caller in a container may have the socket, and another file in that place or none.
        if len(whole) == chunk.size and whole.startswith(chunk.data):
            return whole
    while offset < chunk.size:
        chunk = yield Output(
            job=job, stream=stream, attempt=chunk.attempt, offset=offset, limit=PIECE_BYTES
        )
        pieces.append(chunk.data)
        offset += len(chunk.data)
    return b"".join(pieces)


def _read(path: str, size: int) -> bytes:
    with suppress(OSError, UnicodeError), open(path, "rb") as file:
        return file.read(size)
    return b""


def running(request: Submit) -> Steps[Completed]:
    job = yield request
    job = yield Wait(job=job.id)
    stdout = (yield from reading(job.id, "stdout")) if job.stdout_bytes else b""
    stderr = (yield from reading(job.id, "stderr")) if job.stderr_bytes else b""
    return Completed(job, stdout, stderr)

"""Hands input to a job: as a file at submission, or as a stream while it runs."""

from __future__ import annotations

import binascii
import os
import select
import threading
from contextlib import contextmanager, suppress

from waved.client.connection import Connection
from waved_protocol.errors import WavedError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

CHUNK_BYTES = 1024 * 1024


@contextmanager
def as_regular_file(name: str) -> Iterator[str]:
    """A path that the daemon can copy. Pipes, and `-`, are read to their end first."""
    if os.path.isfile(name) and name != "-" and not name.startswith(("/dev/", "/proc/")):
        yield os.path.realpath(name)
        return
    import shutil
    import tempfile

    with open(0 if name == "-" else name, "rb") as source, tempfile.NamedTemporaryFile() as copy:
        shutil.copyfileobj(source, copy)
        copy.flush()
        yield copy.name


def stream_to(job: int) -> None:
    threading.Thread(target=_send_all, args=(job,), daemon=True).start()


def _send_all(job: int) -> None:
    daemon, offset = Connection(), 0
    buffer = memoryview(bytearray(CHUNK_BYTES))
    unsent, ended = buffer[:0], False
    # The main thread reports a daemon that stays away, and a job that is gone needs no input.
    with suppress(WavedError):
        while True:
            data = binascii.b2a_base64(unsent, newline=False).decode()
            state = daemon.request("stdin", job=job, offset=offset, data=data, end=ended)
            if not state["open"]:
                return
            offset += len(unsent)
            chunk, ended = _next_chunk(daemon, buffer)
            stored = _store(state, offset, chunk)
            offset, unsent = offset + stored, chunk[stored:]


def _store(state: dict[str, Any], offset: int, chunk: memoryview) -> int:
    """Write to the job's file, which spares base64. The daemon judges what does not fit."""
    room = state.get("limit", 0) - offset
    if chunk and room > 0:
        with suppress(OSError), open(state["path"], "r+b", buffering=0) as file:
            return os.pwrite(file.fileno(), chunk[:room], offset)
    return 0


def _next_chunk(daemon: Connection, buffer: memoryview) -> tuple[memoryview, bool]:
    """What is waiting, and whether that is the end.

    Empty if the daemon hung up first: the next one must hear that the stream goes on.
    """
    assert daemon.socket
    size, watched = 0, [0, daemon.socket.fileno()]
    while size < len(buffer) and 0 in select.select(watched, [], [], 0 if size else None)[0]:
        try:
            count = os.readv(0, [buffer[size:]])
        except BlockingIOError:
            break
        except OSError:
            count = 0
        if not count:
            return buffer[:size], True
        size += count
    return buffer[:size], False

"""What every client decides the same way, without I/O and without msgspec."""

from __future__ import annotations

import json
import os
import time

from waved_protocol.errors import WavedError
from waved_protocol.lines import END_OF_REPLAY, MAX_LINE_BYTES, encode_line

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

REPEATABLE_OPS = {
    *("show", "wait", "watch", "output", "list", "cancel", "cancel_many", "stdin", "set_queue"),
    *("status", "introduce", "history", "stats", "metrics", "rules", "diff", "review", "apply"),
    *("wave_show", "wave_wait", "wave_list", "wave_cancel", "wave_pause"),
    *("wave_prompt", "wave_answer", "wait_scope", "mark_reported"),
}
"""Safe to send again when the daemon went away before it answered, as is any op with a `key`."""

_SEQ_PREFIX = b'{"seq":'


def new_key() -> str:
    """Rising, so that the daemon's index of keys grows at one end."""
    return f"{time.time_ns():x}-{os.urandom(6).hex()}"


def caller_fields() -> dict[str, Any]:
    """The folder, environment and umask that a job takes from this process."""
    umask = os.umask(0o077)
    os.umask(umask)
    env = {decode_word(name): decode_word(value) for name, value in os.environb.items()}
    return {"cwd": decode_word(current_folder()), "env": env, "umask": umask}


def decode_word(word: str | bytes | os.PathLike[str]) -> str:
    """An argument, variable or path as the protocol spells its bytes, in any locale."""
    return os.fsencode(word).decode("utf-8", "surrogateescape")


def current_folder() -> str:
    """As the shell names it, links and all, if that name is still right."""
    named = os.environ.get("PWD", "")
    try:
        if named.startswith("/") and os.path.exists(named) and os.path.samefile(named, "."):
            return named
        return os.getcwd()
    except FileNotFoundError:
        raise WavedError("bad_request", "the current folder no longer exists") from None


def checked_size(line: bytes) -> bytes:
    if len(line) > MAX_LINE_BYTES:
        raise WavedError("too_large", f"a request may hold {MAX_LINE_BYTES // 1024**2} MiB")
    return line


def result_of(reply: dict[str, Any]) -> Any:
    if error := reply.get("error"):
        raise WavedError(error["code"], error["message"])
    return reply["result"]


def unanswered() -> WavedError:
    return WavedError("unavailable", "waved went away before it answered")


class EventReader:
    """Keeps a subscription's place, so that a new connection continues with no hole or repeat."""

    def __init__(self, query: dict[str, Any]) -> None:
        self.ended = False
        self._query = {name: value for name, value in query.items() if value is not None}
        self._partial = bytearray()
        self._subscribed = False

    def request(self) -> bytes:
        """The line that starts each connection."""
        self._partial.clear()
        self._subscribed = False
        return encode_line({"op": "subscribe", **self._query})

    def feed(self, data: bytes) -> bytes:
        """The whole event lines that `data` completes."""
        end = data.rfind(b"\n") + 1
        if not end:
            self._partial += data
            return b""
        lines = bytes(self._partial) + data[:end]
        self._partial[:] = data[end:]
        if not self._subscribed:
            reply, _, lines = lines.partition(b"\n")
            head = result_of(json.loads(reply))["seq"]
            if self._query.get("follow", True):
                self._query.setdefault("since", head)
            self._subscribed = True
        if lines == END_OF_REPLAY or lines.endswith(b"\n" + END_OF_REPLAY):
            self.ended, lines = True, lines.removesuffix(END_OF_REPLAY)
        last = lines.rfind(b"\n" + _SEQ_PREFIX) + 1
        if lines.startswith(_SEQ_PREFIX, last):
            self._query["since"] = int(lines[last + len(_SEQ_PREFIX) : lines.index(b",", last)])
        return lines

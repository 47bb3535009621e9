"""The daemon's snapshot, anew whenever events have changed it."""

from __future__ import annotations

import json
import os
import select
import socket
import time
from contextlib import suppress

from waved.client import wire
from waved.client.connection import READ_BYTES
from waved.client.dial import FOREVER, dial, redial
from waved_protocol.errors import WavedError
from waved_protocol.lines import LineSplitter, encode_line

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

MIN_INTERVAL = 0.1

_STATUS = encode_line({"id": "status", "op": "status"})
_ANSWER = b'{"id":"status"'
# Published events and panes' doings are the bulk of the stream, and are not in a snapshot.
_CHANGES = ("job*", "queue_*", "terminal_*", "layout_*", "wave_*", "rule_*", "agent_*", "config_*")
_SUBSCRIBE = encode_line({"op": "subscribe", "types": _CHANGES})


def snapshots() -> Iterator[dict[str, Any]]:
    """For ever. While the daemon is away, one `{"error": ...}` stands for them."""
    while True:
        try:
            sock = dial()
        except WavedError as error:
            yield {"error": {"code": error.code, "message": error.message}}
            sock = redial(None, FOREVER)
        with sock, suppress(ConnectionError):
            shown = None
            for snapshot in _after_events(sock):
                state = {**snapshot, "seq": None, "subscribers": None}
                if state != shown:
                    shown = state
                    yield snapshot


def _after_events(sock: socket.socket) -> Iterator[dict[str, Any]]:
    """Events and answers share the connection, so an answer covers every event before it."""
    sock.sendall(_SUBSCRIBE + encode_line({"op": "introduce", "env": dict(os.environ)}))
    splitter = LineSplitter()
    outdated, asked, next_ask = True, False, 0.0
    while True:
        wait = max(0, next_ask - time.monotonic()) if outdated and not asked else None
        if wait == 0:
            sock.sendall(_STATUS)
            asked, next_ask = True, time.monotonic() + MIN_INTERVAL
        elif select.select([sock], [], [], wait)[0]:
            if not (data := sock.recv(READ_BYTES)):
                return
            for line in filter(None, splitter.feed(data)):
                outdated = not line.startswith(_ANSWER)
                if not outdated:
                    asked = False
                    yield wire.result_of(json.loads(line))

"""A blocking connection that speaks in dicts, and loads nothing that is slow to import."""

from __future__ import annotations

import json
import socket

from waved.client import wire
from waved.client.dial import FOREVER, dial, redial
from waved_protocol.lines import encode_line

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

READ_BYTES = 256 * 1024


class Connection:
    """One request at a time. Connects on first use, and again after the daemon has restarted."""

    def __init__(self, path: str | None = None, autostart: bool = False) -> None:
        self.socket: socket.socket | None = None
        self._path = path
        self._autostart = autostart
        self.reached = False

    def request(self, op: str, /, resend: bool = False, **fields: Any) -> Any:
        """The result, or `WavedError`. Fields that are `None` are left out.

        If the daemon goes away first, the request is sent again when it is back, provided that
        this is known to be harmless or `resend` says so.
        """
        message = {name: value for name, value in fields.items() if value is not None}
        resend = resend or op in wire.REPEATABLE_OPS or "key" in message
        reply = self.exchange(encode_line({"op": op, **message}), resend)
        return wire.result_of(json.loads(reply))

    def exchange(self, line: bytes, resend: bool) -> bytes:
        wire.checked_size(line)
        while True:
            sock, sent = self._connected(), False
            try:
                sock.sendall(line)
                sent = True
                pieces = [sock.recv(READ_BYTES)]
                while pieces[-1] and not pieces[-1].endswith(b"\n"):
                    pieces.append(sock.recv(READ_BYTES))
                if pieces[-1]:
                    return b"".join(pieces)
            except ConnectionError:
                pass
            except BaseException:
                # The reply is still on its way, and would be taken for the next one's.
                self.close()
                raise
            self.close()
            if sent and not resend:
                raise wire.unanswered()

    def event_lines(self, **query: Any) -> Iterator[bytes]:
        """Blocks of whole lines, through restarts. The connection serves nothing else meanwhile."""
        reader = wire.EventReader(query)
        while not reader.ended:
            sock = self._connected(FOREVER)
            try:
                sock.sendall(reader.request())
                while data := sock.recv(READ_BYTES):
                    if lines := reader.feed(data):
                        yield lines
            except ConnectionError:
                pass
            finally:
                self.close()

    def close(self) -> None:
        if self.socket:
            self.socket.close()
            self.socket = None

    def _connected(self, *patience: float) -> socket.socket:
        if self.socket is None:
            if self.reached:
                self.socket = redial(self._path, *patience)
            else:
                self.socket = dial(self._path, self._autostart)
            self.reached = True
        return self.socket

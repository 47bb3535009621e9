"""The daemon's end of a runner's connection."""

import asyncio
from collections.abc import Callable
from typing import cast

from waved.runner.messages import FromRunner, Message
from waved_protocol import codec
from waved_protocol.lines import LineSplitter

_decoder = codec.Decoder[FromRunner](FromRunner)


class Link(asyncio.Protocol):
    """Its socket is in the state folder, which only this user can enter."""

    def __init__(
        self, received: Callable[[Link, FromRunner], None], lost: Callable[[Link], None]
    ) -> None:
        self.runner = ""
        self._received = received
        self._lost = lost
        self._lines = LineSplitter()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        for line in self._lines.feed(data):
            self._received(self, _decoder.decode(line or b""))

    def connection_lost(self, exc: Exception | None) -> None:
        self._lost(self)

    def send(self, message: Message) -> None:
        if not self._transport.is_closing():
            self._transport.write(codec.encode(message) + b"\n")

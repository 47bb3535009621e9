"""Hears Wave's events on the socket that `wsh` uses, since no `wsh` command streams them.

That protocol is internal to Wave. It is used only to listen, and only events depend on it.
"""

import asyncio
import base64
import contextlib
import uuid
from collections.abc import AsyncIterator

import msgspec
from msgspec import Raw, Struct

from waved_protocol.lines import MAX_LINE_BYTES, encode_line

_HANDSHAKE_TIMEOUT = 5.0
_EVENTS = ("blockfile", "blockclose", "controllerstatus")


class FeedError(Exception):
    """The socket is out of reach, or does not speak as expected."""


class Output(Struct, gc=False):
    block: str
    data: bytes


class Closed(Struct):
    block: str


class ProcessChanged(Struct):
    block: str = msgspec.field(name="blockid")
    status: str = msgspec.field(name="shellprocstatus", default="")


News = Output | Closed | ProcessChanged


class _Claims(Struct):
    sock: str


class _Event(Struct, gc=False):
    event: str = ""
    data: Raw = Raw(b"null")


class _Message(Struct, gc=False):
    resid: str = ""
    error: str = ""
    data: _Event | None = None


class _FileChange(Struct, gc=False):
    zoneid: str
    filename: str
    data64: bytes = b""


_decode_message = msgspec.json.Decoder(_Message).decode
_decode_change = msgspec.json.Decoder(_FileChange).decode


def _socket_path(token: str) -> str:
    claims = token.partition(".")[2].partition(".")[0]
    return msgspec.json.decode(base64.urlsafe_b64decode(claims + "=="), type=_Claims).sock


def _news(event: _Event) -> News | None:
    if event.event == "blockfile":
        change = _decode_change(event.data)
        return Output(change.zoneid, change.data64) if change.filename == "term" else None
    if event.event == "blockclose":
        return Closed(msgspec.json.decode(event.data, type=str))
    if event.event == "controllerstatus":
        return msgspec.json.decode(event.data, type=ProcessChanged)
    return None


async def _read(reader: asyncio.StreamReader) -> AsyncIterator[News]:
    with contextlib.suppress(OSError, ValueError):
        async for line in reader:
            try:
                event = _decode_message(line).data
                news = event and _news(event)
            except msgspec.DecodeError:
                continue
            if news:
                yield news


async def _request(
    reader: asyncio.StreamReader, writer: asyncio.StreamWriter, **request: object
) -> None:
    writer.write(encode_line({"reqid": (request_id := str(uuid.uuid4())), **request}))
    while (message := _decode_message(await reader.readline())).resid != request_id:
        pass
    if message.error:
        raise FeedError(f"Wave refuses {request['command']}")


@contextlib.asynccontextmanager
async def listen(token: str) -> AsyncIterator[AsyncIterator[News]]:
    """The news of every block, which end when Wave does."""
    with contextlib.ExitStack() as stack:
        try:
            async with asyncio.timeout(_HANDSHAKE_TIMEOUT):
                path = _socket_path(token)
                reader, writer = await asyncio.open_unix_connection(path, limit=MAX_LINE_BYTES)
                stack.callback(writer.close)
                await _request(reader, writer, command="authenticate", route="$control", data=token)
                for event in _EVENTS:
                    wanted = {"event": event, "allscopes": True}
                    await _request(reader, writer, command="eventsub", data=wanted)
        except (OSError, ValueError, msgspec.DecodeError) as error:
            # Not the error's text, which might quote the token.
            raise FeedError(f"Wave's socket is not usable ({type(error).__name__})") from None
        yield _read(reader)

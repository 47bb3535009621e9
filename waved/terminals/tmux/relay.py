"""Carries a tmux client's connection to its server, to keep the server from harm.

Before 3.7, a server crashes, and takes every session with it, if a session opens or closes while
a control client is introducing itself: the client's first message marks it as one to be notified,
but only the last sets up what notifications are written to. Attaching to sessions as they appear
hits that within a few tries. So the marking messages are held back here, and sent in one write
with the last.

The relay also ends with the daemon. A client that outlived the reader of its output would never
be let go by the server, which would stop reading from the session's panes to wait for it.
"""

import asyncio
import contextlib
import os
import socket
import struct

# A message starts with its type, its whole length, and bits that are set if it has a descriptor.
_HEADER = struct.Struct("<IHH8x")
_IDENTIFY_FLAGS = (100, 111)
_IDENTIFY_DONE = 106


async def _readable(connection: socket.socket) -> None:
    loop, ready = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(connection.fileno(), ready.set)
    try:
        await ready.wait()
    finally:
        loop.remove_reader(connection.fileno())


async def introduce(client: socket.socket, server: socket.socket) -> None:
    """Pass on the client's first messages, which are far smaller than a socket's buffer."""
    unread = held = b""
    descriptors: list[int] = []
    try:
        while True:
            await _readable(client)
            data, arrived, _, _ = socket.recv_fds(client, 65536, 4)
            descriptors += arrived
            if not data:
                raise ConnectionResetError("the tmux client ended before it had attached")
            unread += data
            while len(unread) >= _HEADER.size:
                kind, length, has_descriptor = _HEADER.unpack_from(unread)
                if kind == _IDENTIFY_DONE:
                    server.sendall(held + unread)
                    return
                if length < _HEADER.size:
                    raise ConnectionAbortedError("this tmux speaks an unknown protocol")
                if len(unread) < length:
                    break
                message, unread = unread[:length], unread[length:]
                if kind in _IDENTIFY_FLAGS:
                    held += message
                elif has_descriptor:
                    socket.send_fds(server, [message], descriptors[:1])
                    os.close(descriptors.pop(0))
                else:
                    server.sendall(message)
    finally:
        for descriptor in descriptors:
            os.close(descriptor)


def forward(source: socket.socket, sink: socket.socket) -> None:
    """Copy the few small messages that follow the introduction, until `source` ends."""
    loop = asyncio.get_running_loop()

    def copy() -> None:
        with contextlib.suppress(OSError):
            if data := source.recv(65536):
                sink.sendall(data)
                return
        loop.remove_reader(source.fileno())
        hang_up(sink)

    loop.add_reader(source.fileno(), copy)


def hang_up(connection: socket.socket) -> None:
    """End a connection, also for the watchdog's copy, which then sees when the other side has."""
    with contextlib.suppress(OSError):
        connection.shutdown(socket.SHUT_WR)

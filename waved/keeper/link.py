"""The daemon's side of the keeper: finds or starts one, and replaces it if it dies."""

import asyncio
import contextlib
import os
import secrets
import socket
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable
from pathlib import Path

import structlog

import waved
from waved.core.descriptors import start_process
from waved.keeper.wire import VERSION, Message, Op, Wire

log = structlog.get_logger()

HANDSHAKE_TIMEOUT = 10.0
RESTART_DELAY = 1.0


class Channel(ABC):
    """A connection to the server, as far as the keeper is concerned with it."""

    pulsed = False

    def __init__(self, sock: socket.socket, channel_id: int = 0, offset: int = 0) -> None:
        self.sock = sock
        self.id = channel_id or secrets.randbits(62) + 1
        self.offset = offset
        """How much of its stream has been taken in."""
        self.released = False

    @abstractmethod
    def state(self) -> bytes:
        """What a later daemon needs to carry on from `offset`."""

    @abstractmethod
    def take(self, offset: int, data: bytes) -> None: ...

    @abstractmethod
    def missed(self, reason: str) -> None:
        """Frames may be missing at this point."""

    @abstractmethod
    def ended(self) -> None:
        """Nothing more will come, and the socket must not be used again. May be called twice."""


class KeeperLink:
    """`adopt` makes a channel from a `HELD` message of an earlier daemon's."""

    def __init__(self, path: Path, keep_for: float, adopt: Callable[[Message], Channel]) -> None:
        self._path = path
        self._keep_for = keep_for
        self._adopt = adopt
        self._loop = asyncio.get_running_loop()
        self._channels: dict[int, Channel] = {}
        self._wire: Wire | None = None
        self._joining = asyncio.Lock()
        self._handshake: asyncio.Future[None] | None = None
        self._flushed = asyncio.Event()
        self._reviving: asyncio.Task[None] | None = None
        self.pid: int | None = None

    async def resume(self) -> None:
        """Adopt what a running keeper holds, and take in all that arrived for it. Starts none."""
        async with self._joining:
            with contextlib.suppress(OSError):
                await self._join(self._connect())
        self._leave_if_idle()

    async def hold(self, channel: Channel) -> None:
        """Nothing may be written to `channel` before this returns. Raises `OSError`."""
        try:
            await self._ensure()
        except BaseException:
            channel.ended()
            channel.sock.close()
            raise
        self._channels[channel.id] = channel
        self._introduce(channel)
        await self._flushed.wait()

    def checkpoint(self, channel: Channel, offset: int, state: bytes) -> None:
        self._send(Message(Op.CHECKPOINT, channel.id, offset, state))

    def release(self, channel: Channel) -> None:
        """Give a connection up. Its socket stays open here until the keeper says it is safe."""
        if not channel.released:
            channel.released = True
            channel.ended()
            self._send(Message(Op.RELEASE, channel.id))

    async def close(self) -> None:
        """Leave every connection to the keeper."""
        if self._reviving:
            await asyncio.wait([self._reviving], timeout=HANDSHAKE_TIMEOUT)
            self._reviving.cancel()
        self._disconnect()
        for channel_id in list(self._channels):
            self._forget(channel_id)

    def _address(self) -> str:
        """The daemon works in the state folder, whose path may be too long for an address."""
        return os.path.relpath(self._path)

    def _connect(self) -> socket.socket:
        with socket.socket(socket.AF_UNIX) as sock:
            sock.setblocking(False)
            sock.connect(self._address())
            return sock.dup()

    async def _ensure(self) -> None:
        async with self._joining:
            if self._wire:
                return
            self._path.unlink(missing_ok=True)
            with socket.socket(socket.AF_UNIX) as listener:
                listener.bind(self._address())
                self._path.chmod(0o600)
                listener.listen()
                # Connected first, so that the keeper ends even if this daemon dies right now.
                with self._connect() as sock:
                    await self._spawn(listener)
                    listener.close()
                    await self._join(sock.dup())
            for channel in self._channels.values():
                self._introduce(channel)

    async def _spawn(self, listener: socket.socket) -> None:
        starter = await start_process(
            *(sys.executable, "-SP", "-m", "waved.keeper", self._path),
            stdin=listener.fileno(),
            stdout=asyncio.subprocess.DEVNULL,
            stderr=asyncio.subprocess.DEVNULL,
            env={"PYTHONPATH": str(Path(waved.__file__).parents[1])},
            cwd="/",
            start_new_session=True,
        )
        await starter.wait()

    async def _join(self, sock: socket.socket) -> None:
        self._wire = Wire(sock)
        self._handshake = self._loop.create_future()
        self._loop.add_reader(sock.fileno(), self._receive, self._wire)
        await asyncio.wait([self._handshake], timeout=HANDSHAKE_TIMEOUT)
        if not (self._handshake.done() and self._wire):
            self._disconnect()
            raise ConnectionError("the keeper did not start, or is of another version")
        self._send(Message(Op.KEEP_FOR, offset=int(self._keep_for * 1000)))

    def _introduce(self, channel: Channel) -> None:
        self._send(Message(Op.HOLD, channel.id, channel.offset, channel.state(), channel.sock))
        if channel.pulsed:
            self._send(Message(Op.PULSE, channel.id))
        if channel.released:
            self._send(Message(Op.RELEASE, channel.id))

    def _send(self, message: Message) -> None:
        if self._wire:
            self._wire.queue(message)
            self._flush(self._wire)

    def _flush(self, wire: Wire) -> None:
        if wire.flush():
            self._loop.remove_writer(wire.sock.fileno())
            self._flushed.set()
        else:
            self._loop.add_writer(wire.sock.fileno(), self._flush, wire)
            self._flushed.clear()

    def _receive(self, wire: Wire) -> None:
        try:
            messages = wire.receive()
        except BlockingIOError:
            return
        except OSError:
            self._keeper_died()
            return
        for message in messages:
            if self._wire is wire:
                self._handle(message)
            elif message.sock:
                message.sock.close()

    def _handle(self, message: Message) -> None:
        channel = self._channels.get(message.channel)
        if message.op == Op.HELLO:
            self.pid = message.channel
            if message.offset != VERSION:
                # It lets its connections go once a keeper of this version has taken its address.
                self._disconnect()
        elif message.op == Op.HELD:
            self._channels[message.channel] = self._adopt(message)
        elif message.op == Op.CAUGHT_UP:
            self._end_handshake()
        elif channel and message.op == Op.CLOSED:
            self._forget(channel.id)
            self._leave_if_idle()
        elif channel and not channel.released:
            if message.op == Op.DATA:
                channel.take(message.offset, message.payload)
            elif message.op == Op.OVERFLOW:
                channel.missed("traa.sh sent more than could be taken in")

    def _end_handshake(self) -> None:
        if self._handshake and not self._handshake.done():
            self._handshake.set_result(None)

    def _forget(self, channel_id: int) -> None:
        channel = self._channels.pop(channel_id)
        channel.ended()
        channel.sock.close()

    def _leave_if_idle(self) -> None:
        if not self._channels and not self._joining.locked():
            self._disconnect()

    def _disconnect(self) -> None:
        if self._wire:
            self._loop.remove_reader(self._wire.sock.fileno())
            self._loop.remove_writer(self._wire.sock.fileno())
            self._wire.close()
        self._wire = self.pid = None
        self._flushed.clear()
        self._end_handshake()

    def _keeper_died(self) -> None:
        self._disconnect()
        if self._channels and (self._reviving is None or self._reviving.done()):
            log.warning("keeper_died", socket=str(self._path))
            for channel in list(self._channels.values()):
                if not channel.released:
                    channel.missed("the keeper was restarted")
            self._reviving = asyncio.create_task(self._revive())

    async def _revive(self) -> None:
        while not self._wire:
            try:
                await self._ensure()
            except OSError as error:
                log.error("keeper_failed", error=str(error))
                await asyncio.sleep(RESTART_DELAY)

"""One socket to the mux: bytes from the keeper in, frames out."""

import asyncio
import functools
import socket
import time
from abc import abstractmethod
from typing import NamedTuple

import structlog

from waved.keeper.link import Channel, KeeperLink
from waved.terminals.traash.ledger import Ledger
from waved_protocol.errors import WavedError
from waved_protocol.traash import frames
from waved_protocol.traash.frames import Frame, Kind
from waved_protocol.traash.payloads import Listing, decode_listing
from waved_protocol.traash.reader import Cut, FrameReader, Waiting

log = structlog.get_logger()

CHECKPOINT_BYTES = 32 * 1024
# Replies vanish while the socket is full, and silence is also how the server refuses.
RESEND_AFTER = 1.0
# The server writes in bursts, at least a screen refresh apart.
_BURST_GAP = 0.008
_PROBE_AFTER = 0.03
_STALL = 0.5


class Wiring(NamedTuple):
    link: KeeperLink
    ledger: Ledger


class Connection(Channel):
    def __init__(
        self, wiring: Wiring, sock: socket.socket, channel_id: int = 0, offset: int = 0
    ) -> None:
        super().__init__(sock, channel_id, offset)
        self._link, self._ledger = wiring
        self._loop = asyncio.get_running_loop()
        self._reader = FrameReader()
        self._outgoing = bytearray()
        self._checkpointed = offset
        self._replaying = False
        self._emitted = False
        self._timer: asyncio.TimerHandle | None = None
        self._reply: asyncio.Future[Listing | None] | None = None
        self._sent_at = 0.0
        self._asked_at = 0.0
        self.open = True

    @abstractmethod
    def _on_frame(self, frame: Frame) -> None:
        """May raise `ValueError` for a malformed payload."""

    def _on_listing(self, listing: Listing, asked_at: float) -> None:
        """`listing` is no older than `asked_at`, which is 0 if that is not known."""

    def _on_loss(self, reason: str, start: Frame | None) -> None:
        """Frames are missing, from the one whose `start` is given if it is."""

    def _expects_frame(self) -> bool:
        """Whether what has come so far can be judged only once another frame follows."""
        return self._reader.waiting is not Waiting.NOTHING

    def send(self, data: bytes) -> None:
        if not self.open:
            raise WavedError("unavailable", "the connection to traa.sh has ended")
        self._outgoing += data
        self._write()

    def _write(self) -> None:
        try:
            del self._outgoing[: self.sock.send(self._outgoing)]
        except BlockingIOError:
            pass
        except OSError:
            self._outgoing.clear()  # The keeper reports the end, after all that came before it.
        if self._outgoing:
            self._loop.add_writer(self.sock.fileno(), self._write)
        else:
            self._loop.remove_writer(self.sock.fileno())

    async def listing(self) -> Listing:
        """The sessions, which also shows that all sent before has been read. Unbounded."""
        if self._reply is None:
            self._reply = self._loop.create_future()
            self._asked_at, self._sent_at = time.monotonic(), -RESEND_AFTER
        reply = self._reply
        while not reply.done():
            if time.monotonic() - self._sent_at >= RESEND_AFTER and not self._outgoing:
                self._sent_at = time.monotonic()
                self.send(frames.LIST)
            await asyncio.wait([reply], timeout=RESEND_AFTER)
        if listing := reply.result():
            return listing
        raise WavedError("unavailable", "the connection to traa.sh has ended")

    def take(self, offset: int, data: bytes) -> None:
        if offset != self.offset:
            self.offset = offset
            self._reader.lose_place()
            self._digest([Cut()])
        stored = max(self._ledger.emitted_through(self.id) - offset, 0)
        for self._replaying, part in ((True, data[:stored]), (False, data[stored:])):
            if part:
                self.offset += len(part)
                self._digest(self._reader.feed(part))
        self._watch_silence()

    def missed(self, reason: str) -> None:
        self._on_loss(reason, None)
        self._checkpoint()

    def ended(self) -> None:
        if self.open:
            self.open = False
            self._loop.remove_writer(self.sock.fileno())
            self._answer(None)
            self._watch_silence()

    def release(self) -> None:
        self._ledger.forget(self.id)
        self._link.release(self)

    def _emit(self, event_type: str, **fields: object) -> None:
        if not self._replaying:
            self._emitted = True
            self._ledger.emit(event_type, **fields)

    def _digest(self, items: list[Frame | Cut]) -> None:
        for item in items:
            if isinstance(item, Cut):
                self._on_loss("traa.sh cut a frame short", item.start)
                continue
            try:
                self._on_frame(item)
            except ValueError as error:
                log.warning("malformed_frame", kind=item.kind, error=str(error))
                self._on_loss("traa.sh sent a malformed frame", None)
            if item.kind == Kind.SESSION_LIST:
                listing = decode_listing(item.payload)
                self._on_listing(listing, self._asked_at if self._reply else 0)
                self._answer(listing)
        if self._emitted:
            self._emitted = False
            self._ledger.advance(self.id, self.offset)
        if self.offset - self._checkpointed >= CHECKPOINT_BYTES:
            self._checkpoint()

    def _answer(self, listing: Listing | None) -> None:
        if self._reply:
            self._reply.set_result(listing)
            self._reply = None

    def _checkpoint(self) -> None:
        if not self._expects_frame():
            self._checkpointed = self.offset
            self._ledger.after_commit(
                functools.partial(self._link.checkpoint, self, self.offset, self.state())
            )

    def _watch_silence(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None
        if self.open and self._reader.waiting is Waiting.FOR_PAUSE:
            self._timer = self._loop.call_later(_BURST_GAP, self._paused)
        elif self.open and self._expects_frame():
            self._timer = self._loop.call_later(_PROBE_AFTER, self._probe)

    def _probe(self) -> None:
        self.send(frames.LIST)
        self._timer = self._loop.call_later(_STALL, self._paused)

    def _paused(self) -> None:
        self._digest(self._reader.pause())
        if not self._outgoing:
            self._watch_silence()

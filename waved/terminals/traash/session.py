"""The connection to one session: turns its frames into events, and asks it for its state.

Events come from the panes' output, which alone has exit codes and which goes on when the server
has run out of hooks. But the server skips output when it is busy. Its own events are more
complete, and come just before the output that holds their marks, so those that the output then
lacks are filled in from them.
"""

import asyncio
import socket
import time
from collections.abc import Callable

from waved.core.osc import Osc
from waved.terminals.base import PaneAddress
from waved.terminals.traash import saved
from waved.terminals.traash.connection import RESEND_AFTER, Connection, Wiring
from waved.terminals.traash.layout import KnownLayout
from waved.terminals.traash.processes import NAMING_OSC
from waved.terminals.tracker import PaneEvent
from waved_protocol import codec
from waved_protocol.errors import WavedError
from waved_protocol.traash import frames
from waved_protocol.traash.frames import PANE_ID, Frame, Kind
from waved_protocol.traash.payloads import (
    Layout,
    MuxEvent,
    State,
    decode_event,
    decode_layout,
    decode_state,
)

_STATE_CUTS_ALLOWED = 3
# At 256 KiB the server stops, and what it leaves out is the newest text.
_MAX_TEXT_BYTES = 256 * 1024 - 8
# The server reads 4096 bytes a tick, and drops what a pane's terminal does not take at once.
_INPUT_CHUNK = 4000
_INPUT_TIMEOUT = 10.0
# The server keeps 511 bytes of a folder, or of its URL.
_MAX_CWD_BYTES = 400


def _as_mark(event: MuxEvent) -> Osc | None:
    if event.type == "command_finished":
        return Osc(133, b"D")
    if event.type == "cwd_changed":
        return Osc(7, (event.cwd or "").encode())
    if event.type == "title_changed":
        return Osc(2, (event.title or "").encode())
    return None


def _whole_cwd(event: MuxEvent) -> str | None:
    return event.cwd if event.cwd and len(event.cwd.encode()) < _MAX_CWD_BYTES else None


def _makes_event(piece: bytes | Osc) -> bool:
    return isinstance(piece, Osc) and (
        piece.code in (0, 2, 7) or (piece.code == 133 and piece.data.startswith(b"D"))
    )


def _answers(state: State, pane_id: int) -> bool:
    """Replies name no request, and one that was repeated may be answered twice."""
    return all(view.id == pane_id for view in state.panes) if pane_id else bool(state.panes)


class Session(Connection):
    def __init__(
        self,
        wiring: Wiring,
        sock: socket.socket,
        state: saved.SavedSession,
        channel_id: int = 0,
        offset: int = 0,
    ) -> None:
        super().__init__(wiring, sock, channel_id, offset)
        self.saved = state
        self.raw_name = state.name.decode(errors="surrogateescape")
        self.name = state.name.decode(errors="replace")
        self.layout = KnownLayout(state.layout)
        self.last_snapshot = Layout()
        self.joined_at = 0.0
        """0 if an earlier daemon joined it."""
        self.refused = False
        self.emits_output = False
        self.pid_of: Callable[[bytes], int | None] = lambda token: None
        self.silent: set[int] = set()
        """Panes leave this set when they print."""
        self.driving = asyncio.Lock()
        """Held across steps that must not mix with another request's."""
        self._asking = asyncio.Lock()
        self._verdict = asyncio.Event()
        self._announced: list[MuxEvent] = []
        self._action_announced = False
        self._answer_to_state: asyncio.Future[State | Frame | None] | None = None

    def address(self, pane_id: int) -> PaneAddress:
        return PaneAddress(self._ledger.terminal, self.name, pane_id)

    def state(self) -> bytes:
        return codec.encode(self.saved)

    def ended(self) -> None:
        super().ended()
        self._verdict.set()
        self._answer_state(None)
        for tracker in self.layout.trackers.values():
            tracker.close()

    def announce(self, event_type: str, **fields: object) -> None:
        self._emit(event_type, session=self.name, **fields)

    def announce_layout(self) -> None:
        if self.layout.changed:
            self.layout.changed = False
            self.announce("layout_changed")

    async def join(self, request: bytes) -> None:
        """Send a request that holds an AUTH, and wait for the verdict. Unbounded."""
        self.send(request)
        await self._verdict.wait()
        if self.saved.role is None:
            message = "traa.sh refused the password" if self.refused else "traa.sh hung up"
            raise WavedError("denied" if self.refused else "unavailable", message)

    async def look(self, pane_id: int = 0, scrollback: int = 0) -> State:
        """The active window, or one pane of it. Only for a session known to exist. Unbounded."""
        async with self._asking:
            cuts = 0
            while cuts < _STATE_CUTS_ALLOWED:
                answer = self._answer_to_state = self._loop.create_future()
                try:
                    self.send(frames.get_state(pane_id, scrollback))
                    await asyncio.wait([answer], timeout=RESEND_AFTER)
                finally:
                    self._answer_to_state = None
                result = answer.result() if answer.done() else None
                if isinstance(result, State) and _answers(result, pane_id):
                    if any(len(view.text.encode()) >= _MAX_TEXT_BYTES for view in result.panes):
                        break
                    self.layout.take_state(result, whole_window=not pane_id)
                    self.announce_layout()
                    return result
                cuts += isinstance(result, Frame) and result.kind == Kind.STATE
        raise WavedError("unsupported", "traa.sh cannot send that much text; ask for fewer lines")

    async def type(self, pane_id: int, data: bytes) -> None:
        """Returns once the server has it all, so that a later list shows what came of it."""
        self.layout.tracker(pane_id).sent(data)
        for start in range(0, len(data), _INPUT_CHUNK):
            self.send(frames.keyboard_input(pane_id, data[start : start + _INPUT_CHUNK]))
            try:
                listing = await asyncio.wait_for(self.listing(), _INPUT_TIMEOUT)
            except TimeoutError:
                message = f"traa.sh stopped taking input after {start} bytes"
                raise WavedError("unavailable", message) from None
            if listing.complete and self.raw_name not in listing.names:
                raise WavedError("not_found", f"session {self.name!r} has ended")

    def _answer_state(self, answer: State | Frame | None) -> None:
        if self._answer_to_state and not self._answer_to_state.done():
            self._answer_to_state.set_result(answer)

    def _expects_frame(self) -> bool:
        return bool(self._announced) or super()._expects_frame()

    def _on_loss(self, reason: str, start: Frame | None) -> None:
        self._fill_in(len(self._announced))
        for tracker in self.layout.trackers.values():
            tracker.lost()
        if start and start.kind == Kind.SNAPSHOT:
            self._on_snapshot(start.payload)
        self.announce("gap", reason=reason)
        self._answer_state(start)

    def _on_frame(self, frame: Frame) -> None:
        if frame.kind == Kind.PTY_OUT:
            self._on_output(PANE_ID.unpack_from(frame.payload)[0], frame.payload[PANE_ID.size :])
        elif frame.kind == Kind.EVENT:
            self._on_event(decode_event(frame.payload))
        else:
            self._fill_in(len(self._announced))
            if frame.kind == Kind.SNAPSHOT:
                self._on_snapshot(frame.payload)
            elif frame.kind == Kind.STATE:
                self._answer_state(decode_state(frame.payload))
            elif frame.kind == Kind.AUTH_OK:
                self.saved.role, self.joined_at = frame.payload[0], time.monotonic()
                # Not with the AUTH, which nothing may follow while it could be refused.
                if self.open:
                    self.send(frames.SUBSCRIBE)
                self._verdict.set()
            elif frame.kind == Kind.AUTH_ERR:
                self.refused = True
                self._verdict.set()
        self.announce_layout()

    def _on_snapshot(self, snapshot: bytes) -> None:
        """Each but the first follows an action, whose own event is lost if the snapshot is cut."""
        acted = bool(self.saved.layout.window_count)
        self.layout.expects_pane = self._action_announced = acted
        self.last_snapshot = decode_layout(snapshot)
        self.layout.take_snapshot(self.last_snapshot)
        self.layout.changed = acted
        self.announce_layout()

    def _on_event(self, event: MuxEvent) -> None:
        if self._announced and self._announced[0].pane_id != event.pane_id:
            self._fill_in(len(self._announced))
        if event.type == "layout_changed":
            self.layout.changed |= not self._action_announced
            self._action_announced = False
        elif event.pane_id and _as_mark(event):
            self._announced.append(event)

    def _on_output(self, pane_id: int, data: bytes) -> None:
        if self._announced and self._announced[0].pane_id != pane_id:
            self._fill_in(len(self._announced))
        tracker = self.layout.tracker(pane_id)
        pieces = tracker.scan(data)
        self._fill_in(len(self._announced) - sum(map(_makes_event, pieces)))
        announced, self._announced = self._announced, []
        if announced and announced[0].type == "command_finished":
            tracker.expect_end(_whole_cwd(announced[0]))
        self._publish(pane_id, tracker.apply(pieces), announced[-1].ts if announced else None)
        self.silent.discard(pane_id)
        for piece in pieces:
            if isinstance(piece, Osc) and piece.code == NAMING_OSC:
                pane = self.layout.panes[pane_id]
                pane.pid = self.pid_of(piece.data) or pane.pid
        if self.emits_output:
            self._ledger.host.emit_output(self.address(pane_id), data)

    def _fill_in(self, count: int) -> None:
        """The output that held the marks of the oldest `count` announced events never came."""
        for event in self._announced[: max(count, 0)]:
            tracker = self.layout.tracker(event.pane_id)
            if event.type == "command_finished":
                tracker.expect_end(_whole_cwd(event), unseen=True)
            if mark := _as_mark(event):
                self._publish(event.pane_id, tracker.apply_without_text(mark), event.ts)
        del self._announced[: max(count, 0)]

    def _publish(self, pane_id: int, events: list[PaneEvent], ts: int | None) -> None:
        when = {} if ts is None else {"ts": ts}
        for event_type, fields in events:
            self.announce(event_type, pane_id=pane_id, **fields, **when)

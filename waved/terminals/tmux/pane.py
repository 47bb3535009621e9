"""One watched pane: its events, and a limit on how much of the daemon it may take.

A pane that has spent its allowance is paused, which in tmux hides its output from us and leaves
its program running. Every loss is a `gap`. A command that ended unseen is still reported, once
its shell is found waiting, but without the exit code that went by.
"""

import asyncio
import time
from collections.abc import Callable

from waved.core.osc import Osc
from waved.terminals.base import PaneAddress, TerminalHost
from waved.terminals.foreground import at_prompt
from waved.terminals.pane_state import PaneState
from waved.terminals.tmux.client import ControlClient
from waved.terminals.tracker import PaneEvent, PaneTracker
from waved_protocol.errors import WavedError

BURST_BYTES = 16 * 1024 * 1024
BYTES_PER_SECOND = 1024 * 1024
# What handling one piece of output, or storing one event, costs in bytes of plain output.
OVERHEAD_BYTES = 256
PAUSE_SECONDS = 1.0
# The allowance after a pause. It is small because tmux, through 3.7, crashes if a pane is
# respawned while output is queued for a control client, as it is for as long as a flood is read.
SAMPLE_BYTES = 64 * 1024
QUIET_SECONDS = 0.15
SLOWEST_CHECK = 1.0


class WatchedPane:
    def __init__(
        self,
        address: PaneAddress,
        state: PaneState,
        host: TerminalHost,
        steer: Callable[[WatchedPane], None],
    ) -> None:
        self.address = address
        self.tracker = PaneTracker(state)
        self.source: ControlClient | None = None
        """The one client whose output counts, of those whose sessions hold the pane."""
        self.pid = 0
        self.sessions: list[str] = []
        self.throttled = False
        self.gone = False
        self._ended = False
        self._host = host
        self._steer = steer
        self._allowance = float(BURST_BYTES)
        self._fed_at = self._stirred_at = time.monotonic()
        self._marks = 0
        self._resume: asyncio.TimerHandle | None = None
        self._recovery: asyncio.Task[None] | None = None

    @property
    def busy(self) -> bool | None:
        return self.tracker.busy if self.tracker.state.integrated else None

    def feed(self, data: bytes) -> None:
        self._host.emit_output(self.address, data)
        pieces = self.tracker.scan(data)
        self._marks += any(isinstance(piece, Osc) and piece.code == 133 for piece in pieces)
        self._emit(self.tracker.apply(pieces))
        now = time.monotonic()
        earned = (now - self._fed_at) * BYTES_PER_SECOND
        self._fed_at = self._stirred_at = now
        spent = len(data) + OVERHEAD_BYTES * len(pieces)
        self._allowance = min(self._allowance + earned, BURST_BYTES) - spent
        if self._allowance < 0:
            self.throttle()

    def sent(self, data: bytes) -> None:
        self._stirred_at = time.monotonic()
        self.tracker.sent(data)

    def throttle(self) -> None:
        if not self.throttled:
            self.throttled = True
            self._steer(self)
            self._resume = asyncio.get_running_loop().call_later(PAUSE_SECONDS, self._unthrottle)

    def _unthrottle(self) -> None:
        self.throttled, self._allowance, self._fed_at = False, SAMPLE_BYTES, time.monotonic()
        self._steer(self)
        self.lost("the pane printed too fast")

    def lost(self, reason: str | None) -> None:
        """Output was missed. The reason is left out where a wider `gap` has been emitted."""
        self.tracker.lost()
        self._stirred_at = time.monotonic()
        if reason:
            self._emit([PaneEvent("gap", {"reason": reason})])
        if self._recovery:
            self._recovery.cancel()
        if self.tracker.busy and self.tracker.state.integrated:
            self._recovery = asyncio.create_task(self._recover())

    async def _recover(self) -> None:
        marks = self._marks
        if await self._until_prompt(lambda: self._marks == marks):
            self.tracker.state.awaited_lines = 0
            self._emit(self.tracker.apply([Osc(133, b"D"), Osc(133, b"A")]))

    async def _until_prompt(self, wanted: Callable[[], bool]) -> bool:
        """Look at the pane's processes until a shell waits for input, or it is no longer `wanted`.

        Nothing announces this, so it looks ever more rarely, and only while the pane is quiet.
        """

        def quiet() -> bool:
            return not self.throttled and time.monotonic() - self._stirred_at >= QUIET_SECONDS

        began = time.monotonic()
        while wanted() and not self.gone:
            if quiet() and await asyncio.to_thread(at_prompt, self.pid) and quiet():
                return wanted()
            await asyncio.sleep(min(0.01 + (time.monotonic() - began) / 10, SLOWEST_CHECK))
        return False

    async def idle(self) -> int | None:
        """Wait for the shell's marks or, in a pane that has shown none, for its processes."""
        state = self.tracker.state
        if not state.integrated and await self._until_prompt(lambda: not state.integrated):
            state.awaited_lines = 0
            return None
        await self.tracker.idle()
        if self.gone and not self._ended:
            raise WavedError("unavailable", f"waved lost sight of {self.address} while waiting")
        return self.tracker.outcome

    def _emit(self, events: list[PaneEvent]) -> None:
        terminal, session, pane_id = (
            self.address.terminal,
            self.address.session,
            self.address.pane_id,
        )
        for event_type, fields in events:
            self._host.emit(event_type, terminal, session=session, pane_id=pane_id, **fields)

    def close(self, ended: bool) -> None:
        """`ended` if the pane is known to have closed; otherwise it may still be busy."""
        self.gone, self._ended = True, ended
        self.tracker.close()
        for pending in (self._resume, self._recovery):
            if pending:
                pending.cancel()

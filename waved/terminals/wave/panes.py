"""Wave's blocks as panes to list, read, type into, wait for, open and close."""

import asyncio
import contextlib
import time
from collections.abc import Sequence

from waved.terminals.base import Caller, PaneAddress, Placement, TerminalConfig, TerminalHost
from waved.terminals.capabilities import Opening, unsupported
from waved.terminals.pane_state import PaneState
from waved.terminals.screens import command_screen, screen_of
from waved.terminals.tracker import LastCommand, PaneTracker
from waved.terminals.wave.blocks import NOT_STARTED, Block, reference
from waved.terminals.wave.history import History, last_lines
from waved.terminals.wave.hosting import WaveHosting
from waved.terminals.wave.wsh import WshError
from waved_protocol.errors import WavedError
from waved_protocol.keys import KEYS, SIGNAL_KEYS
from waved_protocol.messages.panes import Pane, Screen

SCREEN_LINES = 50
"""What counts as the screen, since `wsh` does not tell a block's size."""
START_TIMEOUT = 5.0

# Linux limits an argument to 128 KiB, and a character takes up to four bytes.
_CHARACTERS_PER_CALL = 30_000
_POLL = 0.2
_NOT_RUNNING = ("no controller found", "no shell input chan")


class WavePanes(WaveHosting):
    def __init__(self, name: str, config: TerminalConfig, host: TerminalHost) -> None:
        super().__init__(name, config, host)
        self._histories: dict[str, History] = {}

    def _describe(self, block: Block, tracker: PaneTracker | None) -> Pane:
        state = tracker.state if tracker else PaneState()
        return Pane(
            address=str(self._address(block)),
            terminal=self.name,
            session=block.workspace,
            pane_id=block.id,
            tab=block.tab,
            title=state.title or block.text("frame:title", "file", "url"),
            cwd=state.cwd or block.text("cmd:cwd"),
            busy=tracker.busy if tracker and state.integrated else None,
            exit_code=state.exit_code,
        )

    async def list_panes(self, caller: Caller, session: str | None) -> list[Pane]:
        blocks = await (self._blocks.within(session) if session else self._blocks.everywhere())
        return [self._describe(block, self._link.trackers.get(block.id)) for block in blocks]

    async def _terminal_block(self, pane: PaneAddress) -> tuple[Block, History]:
        block = await self._blocks.find(pane)
        if not block.is_terminal:
            raise WavedError(
                "bad_request", f"pane {pane} is a {block.text('view')} block, no terminal"
            )
        for closed in self._histories.keys() - self._blocks.known.keys():
            del self._histories[closed]
        return block, self._histories.setdefault(block.id, History(self._wsh, block.id))

    def _replayed(self, block: Block, history: History) -> Pane:
        pane = self._describe(block, history.tracker)
        if history.exited:
            pane.busy, pane.exit_code = False, history.exit_code
        elif history.flooded:
            pane.busy = True
        return pane

    async def read_pane(self, caller: Caller, pane: PaneAddress, scrollback: int) -> Screen:
        block, history = await self._terminal_block(pane)
        record, count = await history.catch_up(), SCREEN_LINES + scrollback
        try:
            # No range: it would count from the bottom of the screen, blank rows included.
            shown = await self._wsh("termscrollback", *reference(block.id))
            lines = shown.decode(errors="replace").rstrip().split("\n")[-count:]
        except WshError as error:
            if "no route" not in error.said:
                raise
            lines = last_lines(record, count)
        text = "\n".join(map(str.rstrip, lines)).rstrip("\n")
        return screen_of(self._replayed(block, history), text)

    async def read_last_command(self, caller: Caller, pane: PaneAddress) -> Screen:
        block, history = await self._terminal_block(pane)
        if not await history.catch_up():
            # A build may lack the hidden `readfile`. Wave's own answer keeps only 1000 lines.
            with contextlib.suppress(WshError):
                shown = await self._wsh("termscrollback", *reference(block.id), "--lastcommand")
                last = LastCommand(shown.decode(errors="replace"), None, False, complete=False)
                return command_screen(self._replayed(block, history), last)
        return command_screen(self._replayed(block, history), history.tracker.last_command())

    async def send(self, caller: Caller, pane: PaneAddress, text: str, keys: Sequence[str]) -> None:
        await self._wsh.require_fork("typing into a block")
        typed = text + "".join(KEYS[key] for key in keys)
        if any(char == "\0" or "\ud800" <= char <= "\udfff" for char in typed):
            raise WavedError("bad_request", "wsh can type neither NUL nor bytes that are not UTF-8")
        block, history = await self._terminal_block(pane)
        async with history.keyboard:
            for start in range(0, len(typed), _CHARACTERS_PER_CALL):
                await self._type(block, history, typed[start : start + _CHARACTERS_PER_CALL])

    async def _type(self, block: Block, history: History, text: str) -> None:
        """A new block takes input a moment after it was made, if its tab is shown."""
        deadline = time.monotonic() + START_TIMEOUT
        while True:
            await history.catch_up()
            if history.exited:
                raise WavedError("bad_request", f"pane {self._address(block)} has exited")
            try:
                async with history.typing(text):
                    await self._wsh("sendkeys", *reference(block.id), "--", text)
                return
            except WshError as error:
                if not any(sign in error.said for sign in _NOT_RUNNING):
                    raise
            if time.monotonic() > deadline:
                message = f"pane {self._address(block)} has not started: {NOT_STARTED}"
                raise WavedError("timeout", message)
            await asyncio.sleep(_POLL)

    async def _next_change(self, changed: asyncio.Event) -> None:
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(changed.wait(), None if self._link.hears else _POLL)
        changed.clear()

    async def signal_pane(self, caller: Caller, pane: PaneAddress, name: str) -> None:
        # `sendkeys --signal` succeeds and does nothing.
        if name not in SIGNAL_KEYS:
            raise unsupported(self, f"send SIG{name}, only {', '.join(SIGNAL_KEYS)}")
        await self.send(caller, pane, SIGNAL_KEYS[name], ())

    async def wait_idle(self, caller: Caller, pane: PaneAddress) -> int | None:
        with self._link.watching(str(pane.pane_id)) as changed:
            block, history = await self._terminal_block(pane)
            runs_a_command = block.meta.get("controller") == "cmd"
            while True:
                await history.catch_up()
                tracker = history.tracker
                if history.exited:
                    return history.exit_code
                # Until the first mark, a shell is still starting and a command still running.
                unmarked = not tracker.state.integrated and (runs_a_command or not history.started)
                silent = unmarked or history.flooded
                if not silent and not tracker.busy:
                    return tracker.outcome
                waits = [asyncio.create_task(self._next_change(changed))]
                waits += [] if silent else [asyncio.create_task(tracker.idle())]
                try:
                    await asyncio.wait(waits, return_when=asyncio.FIRST_COMPLETED)
                finally:
                    for wait in waits:
                        wait.cancel()
                if block.id not in {other.id for other in await self._blocks.within(pane.session)}:
                    return None

    async def open_pane(self, caller: Caller, where: Placement, opening: Opening) -> PaneAddress:
        block = await self._open(await self._complete(caller, where), opening)
        if not opening.focus:
            await self._give_focus_back(block)
        return self._address(block)

    async def _open(self, where: Placement, opening: Opening) -> Block:
        meta: dict[str, object] = {"cmd:cwd": opening.cwd, "frame:title": opening.title}
        if opening.argv:
            meta |= self._command(opening.argv, opening.env, where)
        else:
            meta |= {"controller": "shell", "cmd:env": dict(opening.env) or None}
        return await self._blocks.create(where, "term", meta)

    async def focus_pane(self, caller: Caller, pane: PaneAddress) -> None:
        await self._blocks.focus(await self._blocks.find(pane))

    async def close_pane(self, caller: Caller, pane: PaneAddress) -> None:
        await self._blocks.delete(await self._blocks.find(pane))

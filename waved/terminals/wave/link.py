"""Knows whether Wave can be reached, and turns what its blocks print into events."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Iterator

import structlog

from waved.core.osc import Osc
from waved.terminals.base import PaneAddress, TerminalHost
from waved.terminals.pane_state import PaneState
from waved.terminals.tracker import PaneTracker
from waved.terminals.wave import feed
from waved.terminals.wave.blocks import Blocks
from waved.terminals.wave.wsh import NO_TOKEN, Wsh
from waved_protocol.errors import WavedError

log = structlog.get_logger()

_FIRST_RETRY, _LAST_RETRY = 0.25, 60.0


class Link:
    def __init__(self, name: str, host: TerminalHost, wsh: Wsh, blocks: Blocks) -> None:
        self._name = name
        self._host = host
        self._wsh = wsh
        self._blocks = blocks
        self.problem: str | None = NO_TOKEN
        """Why Wave is out of reach; `None` while it is connected."""
        self.deafness: str | None = None
        """Why a Wave that answers `wsh` yields no events."""
        self.tried = asyncio.Event()
        self._task: asyncio.Task[None] | None = None
        self._nudged = asyncio.Event()
        self.trackers: dict[str, PaneTracker] = {}
        self._unlisted: set[str] = set()
        self._watchers: dict[asyncio.Event, str] = {}

    @property
    def hears(self) -> bool:
        return self.problem is None and self.deafness is None

    def nudge(self) -> None:
        """A token has come: if not connected, try again now."""
        if self.problem is not None:
            self.tried.clear()
            self._nudged.set()
        if self._task is None:
            self._task = asyncio.create_task(self._keep_connected())

    async def close(self) -> None:
        if self._task:
            self._task.cancel()
            await asyncio.wait([self._task])

    @contextlib.contextmanager
    def watching(self, block_id: str) -> Iterator[asyncio.Event]:
        """An event that is set at a block's first output, its marks and its end, and at Wave's."""
        self._watchers[changed := asyncio.Event()] = block_id
        try:
            yield changed
        finally:
            del self._watchers[changed]

    def _wake(self, block_id: str | None) -> None:
        for changed, watched in self._watchers.items():
            if block_id in (None, watched):
                changed.set()

    async def _keep_connected(self) -> None:
        retry = _FIRST_RETRY
        while True:
            try:
                self._nudged.clear()
                await self._blocks.everywhere()
                async with feed.listen(self._wsh.seat.token) as news:
                    self._connected(None)
                    retry = _FIRST_RETRY
                    await self._relay(news)
                self._disconnected("Wave closed the connection")
            except feed.FeedError as error:
                self._connected(str(error))
            except WavedError as error:
                self._disconnected(error.message)
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._nudged.wait(), retry)
            retry = min(retry * 2, _LAST_RETRY)

    def _connected(self, deafness: str | None) -> None:
        self.deafness = deafness
        if self.problem is not None:
            log.info("terminal_connected", terminal=self._name, no_events=deafness)
            self.problem = None
            self._host.emit("terminal_connected", self._name)
            if self._host.recall(self._name):
                self._host.emit("gap", self._name, reason="the terminal was disconnected")
            self._host.remember(self._name, b"connected before")
        self.tried.set()

    def _disconnected(self, problem: str) -> None:
        if self.problem in (None, NO_TOKEN):
            log.warning("terminal_disconnected", terminal=self._name, reason=problem)
        if self.problem is None:
            self._host.emit("terminal_disconnected", self._name, reason=problem)
        self.problem = problem
        self.trackers.clear()
        self._unlisted.clear()
        self._wake(None)
        self.tried.set()

    async def _relay(self, news: AsyncIterator[feed.News]) -> None:
        async for item in news:
            if isinstance(item, feed.Closed):
                self._closed(item.block)
            elif pane := await self._address(item.block):
                if isinstance(item, feed.Output):
                    self._printed(pane, item)
                else:
                    self._process_changed(pane, item)

    async def _address(self, block_id: str) -> PaneAddress | None:
        """Events name only the block, so a new one is looked up, once."""
        if block_id not in self._blocks.known and block_id not in self._unlisted:
            self._unlisted.add(block_id)
            await self._blocks.everywhere()
        block = self._blocks.known.get(block_id)
        return PaneAddress(self._name, block.workspace, block_id) if block else None

    def _printed(self, pane: PaneAddress, output: feed.Output) -> None:
        if (tracker := self.trackers.get(output.block)) is None:
            tracker = self.trackers[output.block] = PaneTracker()
        self._host.emit_output(pane, output.data)
        is_first = not tracker.state.tail and not tracker.state.integrated
        pieces = tracker.scan(output.data)
        for event in tracker.apply(pieces):
            where = {"session": pane.session, "pane_id": pane.pane_id}
            self._host.emit(event.type, self._name, **where, **event.fields)
        if is_first or any(isinstance(piece, Osc) for piece in pieces):
            self._wake(output.block)

    def _process_changed(self, pane: PaneAddress, change: feed.ProcessChanged) -> None:
        if change.status == "running" and change.block not in self.trackers:
            self.trackers[change.block] = PaneTracker(PaneState(phase="new"))
            self._host.emit("layout_changed", self._name, session=pane.session)
        self._wake(change.block)

    def _closed(self, block_id: str) -> None:
        self.trackers.pop(block_id, None)
        self._unlisted.discard(block_id)
        if block := self._blocks.known.pop(block_id, None):
            self._host.emit("layout_changed", self._name, session=block.workspace)
        self._wake(block_id)

"""Keeps a board current: a snapshot on each connection, then events and what they prompt."""

import asyncio
import os
import socket
from collections.abc import Awaitable, Callable
from contextlib import suppress

from waved.client import AsyncClient, calls, wire
from waved.client.dial import try_to_connect
from waved.top.board import MAX_WAVES, Board
from waved_protocol.errors import WavedError
from waved_protocol.messages.events import Event
from waved_protocol.messages.jobs import ListJobs
from waved_protocol.messages.panes import ListPanes
from waved_protocol.messages.waves import ListWaves, ShowWave

RECONNECT_SECONDS = 0.2
REFRESH_SECONDS = 0.25
ENDED_AT_START = 10_000
EVENTS_AT_START = 200
# A few milliseconds of work, so that keys are answered in the middle of a flood.
READ_BYTES = 32 * 1024

_REARRANGING = ("layout_changed", "terminal_connected", "terminal_disconnected", "gap")
_NOT_IN_SNAPSHOT = ("custom", "command_finished", "cwd_changed", "title_changed", "job_progress")


class Link:
    def __init__(self, board: Board, changed: Callable[[], None], path: str | None) -> None:
        self.client = AsyncClient(path, autostart=False)
        self._board = board
        self._changed = changed
        self._path = path
        self._seq: int | None = None
        self._outdated = {name: asyncio.Event() for name in ("snapshot", "panes", "waves")}
        self._outdated_waves: set[int] = set()

    async def run(self) -> None:
        """Until cancelled."""
        try:
            while True:
                with suppress(WavedError, ConnectionError):
                    if sock := try_to_connect(self._path):
                        with sock:
                            await self._stay_current(sock)
                if self._board.snapshot:
                    self._board.snapshot = None
                    self._changed()
                await asyncio.sleep(RECONNECT_SECONDS)
        finally:
            await self.client.close()

    async def _stay_current(self, sock: socket.socket) -> None:
        board, call = self._board, self.client.call
        board.snapshot = snapshot = await self.client.status()
        running = await call(ListJobs(states=["queued", "running"]))
        recent = await call(ListJobs(limit=ENDED_AT_START))
        board.replace_jobs(running.jobs + recent.jobs)
        board.waves = {wave.id: wave for wave in (await call(ListWaves(limit=MAX_WAVES))).waves}
        self._outdated["panes"].set()
        self._changed()
        async with asyncio.TaskGroup() as group:
            refreshers = [
                group.create_task(self._refresh(self._outdated[name], load))
                for name, load in (
                    ("snapshot", self._load_snapshot),
                    ("panes", self._load_panes),
                    ("waves", self._load_waves),
                )
            ]
            with suppress(WavedError, ConnectionError):
                await self._read_events(sock, snapshot.seq)
            for refresher in refreshers:
                refresher.cancel()

    async def _read_events(self, sock: socket.socket, known: int) -> None:
        """Events up to `known` only fill the feed. Later ones that the lists above already
        reflect do no harm, since each job ends up as its last event says."""
        loop = asyncio.get_running_loop()
        since = min(known, max(known - EVENTS_AT_START, self._seq or 0))
        reader = wire.EventReader({"since": since})
        sock.setblocking(False)
        await loop.sock_sendall(sock, reader.request())
        while data := await loop.sock_recv(sock, READ_BYTES):
            for event in calls.decode_events(reader.feed(data)):
                self._seq = event["seq"]
                self._board.feed.add(event)
                if event["seq"] <= known:
                    continue
                if event["type"] == "gap" and "terminal" not in event:
                    return  # Changes were missed, so start again from a snapshot.
                self._take(event)
            self._changed()
            await asyncio.sleep(0)

    def _take(self, event: Event) -> None:
        self._board.apply(event)
        if event["type"] not in _NOT_IN_SNAPSHOT:
            self._outdated["snapshot"].set()
        if event["type"] in _REARRANGING:
            self._outdated["panes"].set()
        elif "wave" in event:
            self._outdated_waves.add(event["wave"])
            self._outdated["waves"].set()

    async def _refresh(self, outdated: asyncio.Event, load: Callable[[], Awaitable[None]]) -> None:
        while True:
            await outdated.wait()
            outdated.clear()
            # A terminal or the daemon has just gone, and an event or a new connection will follow.
            with suppress(WavedError):
                await load()
                self._changed()
            await asyncio.sleep(REFRESH_SECONDS)

    async def _load_snapshot(self) -> None:
        self._board.snapshot = await self.client.status()

    async def _load_panes(self) -> None:
        listing = await self.client.call(ListPanes(env=dict(os.environ)))
        self._board.panes = {pane.address: pane for pane in listing.panes}

    async def _load_waves(self) -> None:
        while self._outdated_waves:
            self._board.put_wave(await self.client.call(ShowWave(wave=self._outdated_waves.pop())))

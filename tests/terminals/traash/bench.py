"""The terminal in the test's own loop, with a real keeper, a server and a host that records."""

import asyncio
import time

import msgspec

from tests.support.waiting import PATIENCE
from waved.core.settings import decode_unit
from waved.terminals.base import Caller, PaneAddress
from waved.terminals.traash import TERMINAL
from waved.terminals.traash.config import TraashConfig

NOBODY = Caller()


async def until(condition):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        await asyncio.sleep(0.01)
    return result


def address(pane_id=1, session="default"):
    return PaneAddress("traash", session, pane_id)


class Host:
    """Commits once per turn of the loop, as the daemon does, unless `stalled`."""

    def __init__(self, state_dir):
        self.state_dir = state_dir
        self.events = []
        self.output = b""
        self.stalled = False
        self._stored = {}
        self._steps = []

    def _later(self, step):
        self._steps.append(step)
        asyncio.get_running_loop().call_soon(self._commit)

    def _commit(self):
        while self._steps and not self.stalled:
            self._steps.pop(0)()

    def crash(self):
        self._steps.clear()
        self.stalled = False

    def emit(self, event_type, terminal, **fields):
        event = {"type": event_type, "terminal": terminal, **fields}
        msgspec.json.encode(event)
        self._later(lambda: self.events.append(event))

    def emit_output(self, pane, data):
        self.output += data

    def runner_panes(self):
        return set()

    def remember(self, terminal, value):
        self._later(lambda: self._stored.update({terminal: value}))

    def recall(self, terminal):
        return self._stored.get(terminal)

    def after_commit(self, callback):
        self._later(callback)


class Bench:
    def __init__(self, mux, state_dir):
        self.mux = mux
        self.host = Host(state_dir)
        self.terminal = None
        self.keepers = set()
        self._settings = {}

    async def start(self, **settings):
        """Like a daemon that starts, by default with the settings of the one before."""
        self._settings = settings or self._settings
        place = {} if "host" in self._settings else {"socket": str(self.mux.path)}
        table = {"heartbeat": 0.05, **place, **self._settings}
        config = msgspec.convert(table, TraashConfig, dec_hook=decode_unit)
        self.terminal = TERMINAL("traash", config, self.host)
        await self.terminal.start()
        await asyncio.wait_for(self.terminal.settled(), PATIENCE)
        self.keepers.add(self.keeper)
        await asyncio.sleep(0)
        return self.terminal

    @property
    def keeper(self):
        return self.terminal.mux.link.pid

    async def stop(self):
        """To the keeper and the server this is the same as the daemon's death."""
        if self.terminal:
            self.keepers.add(self.keeper)
            await self.terminal.stop()
            self.terminal = None
            await asyncio.sleep(0)

    async def restart(self, **settings):
        await self.stop()
        return await self.start(**settings)

    def events(self, kind, **fields):
        wanted = {"type": kind, **fields}.items()
        return [event for event in self.host.events if wanted <= event.items()]

    async def event(self, kind, count=1, **fields):
        try:
            await until(lambda: len(self.events(kind, **fields)) >= count)
        except AssertionError:
            raise AssertionError(f"no {kind} {fields} in {self.host.events[-20:]}") from None
        return self.events(kind, **fields)[count - 1]

    async def type(self, text, session="default", pane=1):
        await asyncio.to_thread(lambda: self.mux.user(session).type(text, pane))

    async def act(self, action, number=None, session="default"):
        await asyncio.to_thread(lambda: self.mux.user(session).act(action, number))

    async def see(self, text, session="default", pane=1, times=1):
        await asyncio.to_thread(lambda: self.mux.user(session).see(text, pane, times))

    async def run(self, command, pane=None):
        """Type a command through waved, and return its exit code."""
        await self.terminal.send(NOBODY, pane or address(), command, ["Enter"])
        return await asyncio.wait_for(self.terminal.wait_idle(NOBODY, pane or address()), PATIENCE)

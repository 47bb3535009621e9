import asyncio
import tempfile
from pathlib import Path

import pytest

from tests.support.tmux import PrivateTmux
from tests.support.waiting import PATIENCE
from tests.terminals.contract.shells import PROMPT, shell_environment
from waved.terminals.base import Caller, PaneAddress
from waved.terminals.tmux import Tmux
from waved.terminals.tmux.config import TmuxConfig


class Bench:
    """The tmux back end on a real server, with this in the daemon's place."""

    def __init__(self, tmux):
        self.tmux = tmux
        self.events = []
        self.output_bytes = 0
        self.terminal = None

    async def connect(self, **settings):
        config = TmuxConfig(socket=self.tmux.socket, binary=self.tmux.program, **settings)
        self.terminal = Tmux("tmux", config, self)
        await self.terminal.start()
        await self.terminal.settled()
        return self.terminal

    def emit(self, event_type, terminal, **fields):
        self.events.append({"type": event_type, **fields})

    def emit_output(self, pane, data):
        self.output_bytes += len(data)

    def remember(self, terminal, value):
        pass

    def recall(self, terminal):
        return None

    def vanished(self, terminal):
        pass

    def runner_panes(self):
        return set()

    def seen(self, event_type, **fields):
        wanted = {"type": event_type, **fields}.items()
        return [event for event in self.events if wanted <= event.items()]

    async def until(self, condition):
        async with asyncio.timeout(PATIENCE):
            while not (result := condition()):
                await asyncio.sleep(0.005)
        return result

    async def event(self, event_type, **fields):
        return (await self.until(lambda: self.seen(event_type, **fields)))[-1]

    async def shows(self, text=PROMPT[:-1], pane=0):
        await self.until(lambda: text in self.tmux("capture-pane", "-p", "-t", f"%{pane}"))

    async def run(self, line, pane=0, session="dev"):
        """Type a line at a prompt, and return the exit code that waiting gives."""
        address = PaneAddress("tmux", session, pane)
        await self.shows(pane=pane)
        await self.terminal.send(Caller(), address, line, ["Enter"])
        return await asyncio.wait_for(self.terminal.wait_idle(Caller(), address), PATIENCE)


@pytest.fixture
def tmux():
    with tempfile.TemporaryDirectory() as folder:
        server = PrivateTmux(Path(folder), shell_environment(Path(folder), "bash"))
        server.new_session("dev")
        yield server
        server.close()


@pytest.fixture
async def bench(tmux):
    bench = Bench(tmux)
    await bench.shows()
    yield bench
    if bench.terminal:
        await bench.terminal.stop()

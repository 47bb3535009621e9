import asyncio
from contextlib import asynccontextmanager

import pytest

from tests.support.waiting import PATIENCE
from waved.top.app import Top


class Viewer:
    """The dashboard under Textual's pilot, on a real daemon."""

    def __init__(self, app, pilot):
        self.app = app
        self.pilot = pilot

    def screen(self):
        """What the visible widgets have drawn."""
        widgets = [widget for widget in self.app.screen.children if widget.display]
        strips = (strip for w in widgets for strip in w.render_lines(w.region.size.region))
        return "\n".join(strip.text for strip in strips)

    async def until(self, condition):
        try:
            async with asyncio.timeout(PATIENCE):
                while not condition():
                    await asyncio.sleep(0.02)
        except TimeoutError:
            pytest.fail(f"gave up on this screen:\n{self.screen()}")

    async def sees(self, *texts):
        """All of them on one line."""
        await self.until(lambda: self.line_with(*texts))

    def line_with(self, *texts):
        lines = self.screen().splitlines()
        return next((line for line in lines if all(text in line for text in texts)), None)

    async def press(self, *keys):
        await self.pilot.press(*keys)


@pytest.fixture
def top(sandbox, monkeypatch):
    for name in ("TMUX", "TMUX_PANE", "WAVETERM", "DANTETERM"):
        monkeypatch.delenv(name, raising=False)

    @asynccontextmanager
    async def open_top(size=(80, 24)):
        app = Top(sandbox.socket)
        async with app.run_test(size=size) as pilot:
            viewer = Viewer(app, pilot)
            await viewer.sees("queues")
            yield viewer

    return open_top

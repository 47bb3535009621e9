"""The dashboard's layout and keys."""

import asyncio
import os
from collections.abc import Awaitable
from typing import Any, ClassVar

from textual.app import App, ComposeResult
from textual.binding import BindingType
from textual.widgets import Footer, Input, Static

from waved.top.board import Board
from waved.top.link import Link
from waved.top.output import OutputRows
from waved.top.panels import EventRows, JobRows, PaneRows, WaveRows, headline
from waved.top.table import Table, Target, key
from waved_protocol.errors import WavedError
from waved_protocol.messages.jobs import Cancel, Retry
from waved_protocol.messages.panes import FocusPane
from waved_protocol.messages.waves import CancelWave
from waved_protocol.text import printable

FRAME_SECONDS = 0.1
# With fewer rows, the jobs share the screen with one other panel.
ROOMY_ROWS = 34
FRAME_ROWS = 3


class Top(App[None]):
    TITLE = "wavectl top"
    ENABLE_COMMAND_PALETTE = False
    AUTO_FOCUS = "#jobs"
    CSS = """
    #headline { height: auto; text-wrap: nowrap; text-overflow: ellipsis; }
    #jobs { height: 3fr; }
    #events { height: 2fr; }
    #filter { display: none; }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        key("enter", "follow", "output"),
        key("c", "cancel", "cancel"),
        key("r", "retry", "retry"),
        key("p", "jump", "pane"),
        key("slash", "filter", "filter"),
        key("tab", "next_panel(1)", "panel"),
        key("shift+tab", "next_panel(-1)"),
        *(key(str(number + 1), f"panel({number})") for number in range(4)),
        key("z", "zoom", "zoom"),
        key("escape", "clear"),
        key("q", "leave", "quit"),
        key("ctrl+c", "quit"),
    ]

    def __init__(self, socket: str | None = None) -> None:
        super().__init__()
        self.board = board = Board()
        self.panels = [
            Table(JobRows(board), "jobs"),
            Table(WaveRows(board), "waves"),
            Table(PaneRows(board), "panes"),
            Table(EventRows(board), "events"),
        ]
        self.output = Table(OutputRows(0), "output")
        self._socket = socket
        self._outdated = asyncio.Event()
        self._link = Link(board, self._outdated.set, socket)
        self._headline = Static(id="headline")
        self._filter = Input(id="filter", placeholder="words to find; !word hides", compact=True)
        self._chosen, self._lower = self.panels[0], self.panels[3]
        self._filtered = self._chosen
        self._zoomed = False
        self._followed: OutputRows | None = None

    @property
    def current(self) -> Table:
        return self.output if self._followed else self._chosen

    def compose(self) -> ComposeResult:
        yield from (self._headline, *self.panels, self.output, self._filter)
        yield Footer(compact=True)

    def on_mount(self) -> None:
        self._paint()
        self.run_worker(self._link.run())
        self.run_worker(self._paint_when_outdated())
        self.set_interval(1, self._outdated.set)  # Ages grow without events.

    def on_resize(self) -> None:
        self._outdated.set()
        self.call_later(self._read_output)

    def on_descendant_focus(self) -> None:
        """For the mouse."""
        if isinstance(self.focused, Table):
            self._filter.display = False
            if self.focused in self.panels:
                self._chosen = self.focused

    def on_input_changed(self, event: Input.Changed) -> None:
        self._filtered.filter = event.value
        self._filtered.update()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        """While a filter is being typed, the keys that print are its text."""
        return not self._filter.display or action in ("follow", "next_panel", "clear", "quit")

    def action_leave(self) -> None:
        self.exit()

    def action_panel(self, number: int) -> None:
        self._chosen = self.panels[number]
        if number:
            self._lower = self._chosen
        self._follow(None)

    def action_next_panel(self, step: int) -> None:
        self.action_panel((self.panels.index(self._chosen) + step) % len(self.panels))

    def action_zoom(self) -> None:
        self._zoomed = not self._zoomed
        self._show()

    def action_filter(self) -> None:
        self._filtered = self.current
        self._filter.value, self._filter.display = self.current.filter, True
        self.set_focus(self._filter)

    def action_clear(self) -> None:
        table = self.current
        if self._filter.display or table.filter:
            table.filter = ""
        elif self._followed:
            self._follow(None)
        elif table.selected is not None:
            table.select(None)
        else:
            self._zoomed = False
        self._show()

    def action_follow(self) -> None:
        if self._filter.display or self._followed:
            self._show()
            return
        self.current.action_move(0)
        if job := self._job():
            self._follow(job)

    def action_cancel(self) -> None:
        if wave := self._target().wave:
            self._ask(self._link.client.call(CancelWave(wave=wave)), f"wave {wave} has ended")
        elif job := self._job():
            self._ask(self._link.client.call(Cancel(job=job)), f"job {job} has ended")

    def action_retry(self) -> None:
        if job := self._job():
            self._ask(self._retry(job), f"job {job} is queued again")

    def action_jump(self) -> None:
        target = self._target()
        job = self.board.job(target.job)
        if pane := target.pane or (job and job.pane):
            self._ask(self._link.client.call(FocusPane(pane=pane, env=dict(os.environ))))
        else:
            self._tell(f"job {job.id} has no pane" if job else "select a job or a pane first")

    async def _retry(self, job: int) -> None:
        new = await self._link.client.call(Retry(job=job, env=dict(os.environ)))
        if self._followed:
            self._follow(new.id)

    def _target(self) -> Target:
        if self._followed:
            return Target(job=self._followed.job)
        table = self._chosen
        return Target() if table.selected is None else table.rows.target(table.selected)

    def _job(self) -> int | None:
        if (job := self._target().job) is None:
            self._tell("select a job first, with the arrow keys")
        return job

    def _ask(self, request: Awaitable[Any], done: str | None = None) -> None:
        async def report() -> None:
            try:
                await request
            except WavedError as error:
                self._tell(error.message)
            else:
                if done:
                    self.notify(done, timeout=2)

        self.run_worker(report())

    def _tell(self, problem: str) -> None:
        self.notify(printable(problem), severity="warning", markup=False)

    def _follow(self, job: int | None) -> None:
        self._followed = OutputRows(job) if job else None
        self.output.rows = self._followed or OutputRows(0)
        self.output.filter = ""
        self._read_output()
        self._show()

    def _read_output(self) -> None:
        self.workers.cancel_group(self, "output")
        if self._followed:
            width = max(1, self.size.width - FRAME_ROWS)
            reading = self._followed.follow(self._socket, width, self._outdated.set)
            self.run_worker(reading, group="output")

    def _show(self) -> None:
        self._filter.display = False
        self._paint()
        self.set_focus(self.current)

    async def _paint_when_outdated(self) -> None:
        while True:
            await self._outdated.wait()
            self._outdated.clear()
            self._paint()
            await asyncio.sleep(FRAME_SECONDS)

    def _paint(self) -> None:
        if (text := headline(self.board.snapshot)) != self._headline.content:
            self._headline.update(text)
        if self._followed and (job := self.board.job(self._followed.job)):
            self._followed.title = f"Job {job.id}, {job.state} (esc goes back): {job.title}"
        shown = self._shown_tables()
        for table in (*self.panels, self.output):
            table.display = table in shown
            if table.display:
                table.update()
        for table in self.panels[1:3]:
            wanted = len(table.keys) + FRAME_ROWS
            most = self.size.height // (4 if len(shown) > 2 else 2)
            table.styles.height = min(wanted, most) if len(shown) > 1 else "1fr"

    def _shown_tables(self) -> list[Table]:
        jobs, waves, *_ = self.panels
        if self._followed or self._zoomed:
            return [self.current]
        if self.size.height < ROOMY_ROWS:
            return [jobs, self._lower]
        wanted = self.board.waves or self._chosen is waves
        return [table for table in self.panels if wanted or table is not waves]

"""What each panel shows of the board."""

import time
from collections.abc import Iterator, Sequence
from typing import Any, get_args

from rich.text import Text

from waved.cli.event_text import TYPE_WIDTH, short_folder
from waved.cli.output import STATE_STYLES
from waved.core.brief import brief
from waved.top.board import Board, FeedLine, JobView, has_all
from waved.top.table import Cell, Column, Rows, Target
from waved_protocol.messages.daemon import Snapshot
from waved_protocol.messages.waves import Ending, Wave, WaveTask
from waved_protocol.text import printable
from waved_protocol.units import format_cost, format_duration

BAR_CELLS = 8
MAX_DEPTH = 6
MAX_NOTICES = 2

_STYLES = STATE_STYLES | {"waiting": "dim", "applying": "cyan", "completed": "green"}

Row = tuple[Sequence[Cell], Target]


def headline(snapshot: Snapshot | None) -> Text:
    if snapshot is None:
        return Text.assemble((" waved ", "bold reverse"), ("  not connected; trying again", "red"))
    jobs = Text.assemble((" waved ", "bold reverse"))
    for state, style in STATE_STYLES.items():
        if (count := snapshot.jobs.get(state, 0)) or state == "running":
            jobs.append(f"  {count:,} {state.replace('_', ' ')}", style)
    queues = Text(" queues", "dim")
    for queue in sorted(snapshot.queues, key=lambda queue: not (queue.running or queue.queued)):
        queues.append(f"  {printable(queue.name, 24)} {queue.running}/{queue.slots}", "not dim")
        queues.append(f" +{queue.queued:,}" if queue.queued else "", "not dim yellow")
        queues.append(" paused" if queue.paused else "", "not dim red")
    notices = [Text(f" ! {printable(text)}", "yellow") for text in snapshot.notices[:MAX_NOTICES]]
    return Text("\n").join([jobs, queues, *notices])


def _state(state: str) -> Cell:
    return (state.replace("_", " "), _STYLES.get(state, "red"))


def _cost(cost: float | None) -> Cell:
    return None if cost is None else format_cost(cost)


def _note(job: JobView) -> str | None:
    took = job.state == "succeeded" and job.duration is not None
    return f"took {format_duration(job.duration or 0)}" if took else job.note


class BoardRows(Rows):
    def __init__(self, board: Board) -> None:
        self.board = board


class JobRows(BoardRows):
    title = "1 Jobs"
    nothing = " No jobs yet. Try `wavectl submit -- make test`."
    columns = (
        Column("ID", 5, right=True),
        Column("STATE", 9),
        Column("AGE", 6, right=True),
        Column("QUEUE", 9, needs=100),
        Column("PANE", 16, needs=130),
        Column("AGENT", 8),
        Column("COST", 7, right=True),
        Column("JOB", share=1),
        Column("LATEST", share=1),
    )

    def keys(self, words: list[str]) -> list[int]:
        return self.board.job_numbers(words)

    def cells(self, key: int) -> Sequence[Cell]:
        job = self.board.job(key)
        assert job
        seconds = int(time.time() - job.since / 1000)
        age = format_duration(seconds) if seconds > 0 else "0s"
        what = (job.agent, _cost(job.cost), job.title, (_note(job) or "", "dim"))
        return (str(job.id), _state(job.state), age, job.queue, job.pane, *what)

    def target(self, key: int) -> Target:
        return Target(job=key)


class ShortRows(BoardRows):
    """Few enough rows to build them all each time."""

    _rows: dict[Any, Row]

    def build(self) -> Iterator[tuple[Any, Row]]:
        raise NotImplementedError

    def keys(self, words: list[str]) -> list[Any]:
        self._rows = dict(self.build())
        return [key for key, row in self._rows.items() if not words or has_all(_text(row), words)]

    def cells(self, key: Any) -> Sequence[Cell]:
        return self._rows[key][0]

    def target(self, key: Any) -> Target:
        return self._rows[key][1]


def _text(row: Row) -> str:
    return " ".join(cell[0] if isinstance(cell, tuple) else cell or "" for cell in row[0])


class WaveRows(ShortRows):
    """Tasks are listed for the waves that run and for the latest, the newest round first."""

    title = "2 Waves"
    nothing = " No waves yet. Try `wavectl wave start GOAL`."
    columns = (
        Column("WAVE AND TASKS", share=1),
        Column("ROUND", 5, right=True),
        Column("STATE", max(map(len, get_args(Ending)))),
        Column("AGENT", 8, needs=90),
        Column("COST", 7, right=True),
        Column("PROGRESS", share=1),
    )

    def build(self) -> Iterator[tuple[Any, Row]]:
        waves = sorted(self.board.waves.values(), key=lambda w: (bool(w.finished_at), -w.id))
        for wave in waves:
            yield wave.id, self._wave(wave)
            if wave is waves[0] or not wave.finished_at:
                for task, branch in task_graph(wave.tasks):
                    yield (wave.id, task.iteration, task.name), self._task(task, branch)

    def _wave(self, wave: Wave) -> Row:
        done = sum(task.state == "succeeded" for task in wave.tasks)
        filled = BAR_CELLS * done // max(1, len(wave.tasks))
        progress = f"{'█' * filled}{'░' * (BAR_CELLS - filled)} {done}/{len(wave.tasks)}"
        job = self.board.job(wave.job)
        note = wave.reason or wave.paused or (job and job.note) or wave.setback or ""
        cells = (
            (f"{wave.id} {brief(wave.goal, 300)}", "bold"),
            f"{wave.iteration}/{wave.max_iterations}",
            _state(wave.state) if wave.finished_at else (wave.phase, "cyan"),
            wave.planner,
            _cost(wave.cost),
            f"{progress}  {note}",
        )
        return cells, Target(job=wave.job, wave=wave.id)

    def _task(self, task: WaveTask, branch: str) -> Row:
        job = self.board.job(task.job)
        live = job if job and task.state in ("queued", "running") else None
        after = ", ".join(dict.fromkeys(task.after + task.with_answers))
        note = task.reason or (_note(job) if job else task.progress)
        cells = (
            f"{branch}{task.name}{after and ' ← ' + after}",
            (str(task.iteration), "dim"),
            _state(live.state if live else task.state),
            task.agent,
            _cost(live.cost if live else task.cost),
            (note or "", "dim"),
        )
        return cells, Target(job=task.job)


def task_graph(tasks: list[WaveTask]) -> Iterator[tuple[WaveTask, str]]:
    """Each round as a tree, with its branches: a task hangs from the last that it waits for."""
    names = {(task.iteration, task.name) for task in tasks}
    below: dict[tuple[int, str] | None, list[WaveTask]] = {}
    for task in sorted(tasks, key=lambda task: -task.iteration):
        awaited = ((task.iteration, name) for name in reversed(task.after + task.with_answers))
        below.setdefault(next((key for key in awaited if key in names), None), []).append(task)
    pending = [(task, "", task is below[None][-1]) for task in reversed(below.get(None, []))]
    while pending:
        task, stem, last = pending.pop()
        yield task, stem + ("└ " if last else "├ ")
        stem = (stem + ("  " if last else "│ "))[: 2 * MAX_DEPTH]
        children = below.get((task.iteration, task.name), [])
        pending += [(child, stem, child is children[-1]) for child in reversed(children)]


class PaneRows(ShortRows):
    title = "3 Terminals"
    nothing = ""
    columns = (
        Column("TERMINAL AND PANES", 22),
        Column("EXIT", 4, right=True),
        Column("FOLDER", share=1),
        Column("TITLE", share=1),
    )

    def build(self) -> Iterator[tuple[Any, Row]]:
        snapshot = self.board.snapshot
        terminals = snapshot.terminals if snapshot else []
        for terminal in sorted(terminals, key=lambda t: (not t.sessions, not t.connected)):
            state = ("connected", "green") if terminal.connected else ("not connected", "dim")
            cells = ((terminal.name, "bold"), None, state, (terminal.problem or "", "dim"))
            yield terminal.name, (cells, Target())
            for pane in self.board.panes.values():
                if pane.terminal == terminal.name:
                    code = pane.exit_code
                    exit_cell = None if code is None else (str(code), "red" if code else "green")
                    name = f"  {pane.session}:{pane.pane_id}"
                    # A runner itself stays in waved's folder, wherever its job runs.
                    folder = (self.board.job(pane.job) or pane).cwd
                    row = (name, exit_cell, short_folder(folder or ""), pane.title)
                    yield pane.address, (row, Target(job=pane.job, pane=pane.address))


class EventRows(BoardRows):
    title = "4 Events"
    nothing = " No events yet."
    newest_last = True
    columns = (Column("", 8), Column("", TYPE_WIDTH), Column("", share=1))

    def keys(self, words: list[str]) -> list[FeedLine]:
        return self.board.feed.lines(words)

    def cells(self, key: FeedLine) -> Sequence[Cell]:
        return ((key.clock, "dim"), (key.type, key.style), key.text)

    def target(self, key: FeedLine) -> Target:
        return Target(job=key.job, pane=key.pane)

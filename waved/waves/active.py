"""The waves that are running, and their part in the life of jobs."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from waved.core.tasks import spawn
from waved.jobs.hooks import JobHooks
from waved.jobs.model import Entry
from waved.waves.conductor import Conductor
from waved_protocol.errors import WavedError
from waved_protocol.text import printable

if TYPE_CHECKING:
    from waved.daemon.daemon import Daemon


class ActiveWaves(JobHooks):
    def __init__(self, daemon: Daemon) -> None:
        self._journal = daemon.journal
        self._conductors: dict[int, Conductor] = {}
        self._tasks: dict[int, asyncio.Task[None]] = {}
        daemon.jobs.hooks.append(self)

    def __iter__(self) -> Iterator[Conductor]:
        return iter(list(self._conductors.values()))

    def get(self, wave: int) -> Conductor | None:
        return self._conductors.get(wave)

    def refusal(self, folder: str) -> WavedError | None:
        """Why no other wave may use the folder now."""
        for wave in (conductor.wave for conductor in self):
            if wave.cwd == folder:
                return WavedError(
                    "conflict",
                    f"wave {wave.id} is still active in {printable(folder)}, at iteration "
                    f'{wave.iteration} of {wave.max_iterations} on "{printable(wave.goal, 80)}"; '
                    "follow it with `wavectl wave watch`, or end it with `wavectl wave cancel`",
                )
        return None

    def add(self, conductor: Conductor) -> None:
        self._conductors[conductor.wave.id] = conductor

    def remove(self, conductor: Conductor) -> None:
        del self._conductors[conductor.wave.id]

    def run(self, conductor: Conductor) -> None:
        async def conduct() -> None:
            await conductor.run()
            # In the turn of its last step, so that the folder is free as its end is announced.
            del self._tasks[conductor.wave.id]
            self._journal.after_commit(lambda: self.remove(conductor))

        self._tasks[conductor.wave.id] = spawn(conduct())

    def stop(self) -> None:
        for task in self._tasks.values():
            task.cancel()

    def when[T](
        self,
        conductor: Conductor,
        ready: Callable[[], bool],
        result: Callable[[], T],
        timeout: float | None = None,
    ) -> asyncio.Future[T]:
        """`result()`, once `ready()` holds for a committed state, or after `timeout`."""
        loop = asyncio.get_running_loop()
        future: asyncio.Future[T] = loop.create_future()

        def answer(regardless: bool = False) -> None:
            if not future.done() and (regardless or ready()):
                future.set_result(result())

        def forget(_: object) -> None:
            conductor.on_commit.remove(answer)
            if timer:
                timer.cancel()

        timer = None if timeout is None else loop.call_later(timeout, answer, True)
        conductor.on_commit.append(answer)
        future.add_done_callback(forget)
        self._journal.after_commit(answer)
        return future

    def finished(self, entry: Entry) -> None:
        for conductor in self:
            if conductor.owner == entry.plan.owner:
                conductor.wake()

    def cancelling(self, entry: Entry) -> None:
        for conductor in self:
            if entry.job.id in conductor.setup.launch.ancestors:
                conductor.end("cancelled", f"job {entry.job.id}, which it came from, was ended")

    def needs(self, entry: Entry, force: bool) -> str | None:
        for conductor in self:
            if (
                conductor.owner == entry.plan.owner
                or entry.job.id in conductor.setup.launch.ancestors
            ):
                return f"wave {conductor.wave.id} is still running"
        return None

"""Acts on what runners say, and settles what each did while there was no daemon."""

from __future__ import annotations

from typing import TYPE_CHECKING

from waved.core.tasks import spawn
from waved.jobs.model import Entry
from waved.jobs.runners.link import Link
from waved.jobs.runners.model import Runner
from waved.runner import messages
from waved.runner.messages import Declined, Ended, FromRunner, Hello, Progress, Retire, Welcome
from waved.terminals.base import Caller
from waved.terminals.registry import Terminals
from waved_protocol.errors import WavedError

if TYPE_CHECKING:
    from waved.jobs.runners.pool import Pool, Work


class Dialogue:
    def __init__(self, pool: Pool, terminals: Terminals, work: Work) -> None:
        self._pool = pool
        self._terminals = terminals
        self._work = work

    def link(self) -> Link:
        return Link(self._received, self._lost)

    def _received(self, link: Link, message: FromRunner) -> None:
        if isinstance(message, Hello):
            link.runner = message.runner
        runner = self._pool.by_name.get(link.runner)
        if runner is None:
            link.send(Retire())
        elif isinstance(message, Hello):
            runner.link, runner.early_hello = link, message
            if runner.whereabouts == "known":
                self.welcome(runner, link, message)
            elif runner.whereabouts == "unknown":
                spawn(self._pool.starting.find_pane(runner, message))
        elif runner.link is not link:
            return
        elif isinstance(message, Progress):
            if runner.entry:
                self._work.progressed(runner.entry, message)
        elif isinstance(message, Ended):
            if runner.entry and _concerns(message, runner.entry):
                self._work.ended(runner.entry, message)
                self._pool.free(runner, message.next, message.outcome.ending != "succeeded")
        elif isinstance(message, Declined):
            if runner.entry:
                self._work.declined(runner.entry)
                self._pool.free(runner)
        elif runner.state == "kept":
            self._pool.free(runner, message.next)

    def welcome(self, runner: Runner, link: Link, hello: Hello) -> None:
        runner.early_hello = None
        if hello.version > messages.VERSION:
            problem = "waved has been upgraded; restart the daemon with `wavectl shutdown`"
            self._pool.fail(runner, WavedError("unsupported", problem))
            return
        seat, terminal = runner.seat, self._terminals.find(runner.seat.terminal)
        seat.pid, runner.stay_until = hello.pid, 0
        self._pool.remember(runner)
        outdated = messages.installed_build() not in ("", hello.build)
        if terminal:
            terminal.meet(Caller(hello.pid, hello.pane_variables))
        link.send(
            Welcome(
                outdated=outdated,
                linger=terminal.linger if terminal else 0,
                alternate_screen=bool(terminal and terminal.alternate_screen),
                pane_variables=terminal.pane_environment(seat.pane)
                if terminal and seat.pane
                else {},
            )
        )
        entry, ended = runner.entry, hello.ended
        if entry and not hello.running:
            if ended and _concerns(ended, entry):
                self._work.ended(entry, ended)
                entry = None
            elif outdated or not ended:
                # It may be a renewed runner, which knows nothing of its forerunner's attempt.
                self._work.abandoned(entry)
                entry = None
        if entry:
            self._pool.occupy(runner, entry)
            self._work.resumed(entry, runner, hello)
        elif hello.running:
            self._pool.drop(runner)
        else:
            self._pool.free(runner, "kept" if hello.kept else "renewing" if outdated else "idle")

    def _lost(self, link: Link) -> None:
        runner = self._pool.by_name.get(link.runner)
        if runner and runner.link is link:
            runner.link = None
            if runner.whereabouts == "known":
                self._pool.await_return(runner)


def _concerns(ended: Ended, entry: Entry) -> bool:
    return (ended.job, ended.attempt) == (entry.job.id, entry.job.attempt)

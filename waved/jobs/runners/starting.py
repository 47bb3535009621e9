"""Has a terminal start a runner, and says why when none comes."""

from __future__ import annotations

import asyncio
import os
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import structlog

from waved.core.clock import now_ms
from waved.core.descriptors import SHORTAGE_SECONDS, SHORTAGES
from waved.core.files import remove_file
from waved.jobs.runners.launcher import describe_runner_error, get_failure_path, write_launcher
from waved.jobs.runners.model import Runner
from waved.runner.messages import RUNNER_LOG, Hello
from waved.terminals.base import Caller, PaneAddress
from waved.terminals.capabilities import Panes
from waved.terminals.registry import Terminals
from waved_protocol.errors import WavedError
from waved_protocol.units import format_duration

if TYPE_CHECKING:
    from waved.jobs.runners.pool import Pool

log = structlog.get_logger()


class Starting:
    def __init__(self, pool: Pool, state_dir: Path, terminals: Terminals) -> None:
        self._pool = pool
        self._state_dir = state_dir
        self._terminals = terminals
        self._launcher = write_launcher(state_dir)

    async def launch(self, runner: Runner) -> None:
        seat = runner.seat
        try:
            terminal = self._terminals.get(seat.terminal)
            async with asyncio.timeout(self._pool.start_timeout):
                await self._terminals.settled()
                pane = await terminal.start_runner([self._launcher, runner.name], seat.placement)
        except TimeoutError:
            return
        except WavedError as error:
            gone = self._terminals.find(seat.terminal) is None
            self._pool.fail(runner, WavedError("unavailable", error.message) if gone else error)
            return
        except Exception as error:
            if isinstance(error, OSError) and error.errno in SHORTAGES:
                log.warning("runner_postponed", terminal=seat.terminal, error=str(error))
                await asyncio.sleep(SHORTAGE_SECONDS)
                self._pool.drop(runner)
                return
            log.exception("runner_not_started", terminal=seat.terminal)
            self._pool.fail(runner, WavedError("internal", f"cannot start a runner: {error}"))
            return
        self._located(runner, pane)

    async def find_pane(self, runner: Runner, hello: Hello) -> None:
        """The last daemon died before its terminal said where this runner is."""
        terminal, caller = (
            self._terminals.find(runner.seat.terminal),
            Caller(hello.pid, hello.pane_variables),
        )
        if isinstance(terminal, Panes):
            terminal.meet(caller)
            with suppress(WavedError):
                await self._terminals.settled()
                if here := await terminal.locate(caller):
                    self._located(runner, here.pane)
        if runner.whereabouts == "unknown":
            self._pool.drop(runner)

    def find_failure(self, runner: Runner) -> WavedError | None:
        """The error of a runner that exited before it connected."""
        if not os.path.exists(get_failure_path(self._state_dir, runner.name)):
            return None
        cause = describe_runner_error(self._state_dir)
        return WavedError("internal", f"its runner exited during start-up: {cause}")

    def remove_failure(self, runner: Runner) -> None:
        remove_file(get_failure_path(self._state_dir, runner.name))

    async def give_up(self, runner: Runner) -> None:
        if runner.state != "coming":
            return
        if runner.seat.pid:
            # It has worked before, so a new one may well work too.
            self._pool.drop(runner)
            return
        seat, waited = runner.seat, format_duration(self._pool.start_timeout)
        # Not known by name from here on, so that it is turned away if it still comes.
        self._pool.by_name.pop(runner.name, None)
        why = None
        try:
            if seat.pane and (terminal := self._terminals.find(seat.terminal)):
                async with asyncio.timeout(self._pool.start_timeout):
                    why = await terminal.abandon_runner(seat.pane)
        finally:
            why = why or f"see its pane, and {self._state_dir / RUNNER_LOG}"
            message = f"no runner started in {seat.terminal} within {waited}: {why}"
            self._pool.fail(runner, WavedError("timeout", message))

    def _located(self, runner: Runner, pane: PaneAddress | None) -> None:
        runner.seat.pane, runner.whereabouts = pane, "known"
        if self._pool.by_name.get(runner.name) is runner:
            if pane:
                self._terminals.jobs_by_pane[pane] = None
                # The pane's shell may be slow to start.
                runner.seat.due_at = now_ms() + round(self._pool.start_timeout * 1000)
                self._pool.remember(runner)
            if runner.early_hello and runner.link:
                self._pool.dialogue.welcome(runner, runner.link, runner.early_hello)

"""What stands in a wave's way, with a mend for each. It changes nothing."""

from __future__ import annotations

import asyncio
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Literal

from waved import __version__
from waved.core.environment import job_environment
from waved.delegation.service import Delegations
from waved.waves import files
from waved.waves.folder import Folder
from waved.waves.opening import Opening
from waved_protocol.errors import WavedError
from waved_protocol.messages.daemon import Finding

if TYPE_CHECKING:
    from waved.daemon.daemon import Daemon


class Preflight:
    def __init__(self, daemon: Daemon, opening: Opening) -> None:
        self._daemon = daemon
        self._opening = opening
        self._findings: list[Finding] = []

    async def run(self, folder: Folder, busy: WavedError | None) -> list[Finding]:
        opening, options = self._opening, self._opening.options
        with self._subject("daemon", f"waved {__version__} answers"):
            self._daemon.journal.require_room()
        if self._daemon.jobs.queues[options.queue].paused:
            self._add("problem", "queue", f"{options.queue} is paused", "wavectl resume")
        await self._agents()
        await self._terminal()
        self._permissions()
        with self._subject("options", "they fit this folder"):
            opening.check_options()
            await asyncio.to_thread(opening.template)
            await opening.check_folder(folder)
        if problem := await asyncio.to_thread(files.obstacle, folder.path):
            message = f"the wave would run without its files under .claude/: {problem}"
            self._add("warning", "files", message, "move that away, or make it writable")
        with self._subject("active wave", "there is none in this folder"):
            if busy:
                raise busy
        return self._findings

    def _add(
        self,
        level: Literal["ok", "warning", "problem"],
        subject: str,
        message: str,
        mend: str | None = None,
    ) -> None:
        self._findings.append(Finding(level, subject, message, mend))

    @contextmanager
    def _subject(self, subject: str, fine: str | None) -> Iterator[None]:
        try:
            yield
        except WavedError as error:
            problem, _, mend = error.message.partition("; ")
            self._add("problem", subject, problem, mend or "see `wavectl wave start --help`")
        else:
            if fine:
                self._add("ok", subject, fine)

    async def _agents(self) -> None:
        opening, options = self._opening, self._opening.options
        with self._subject("planner", f"{opening.planner or 'this conversation'} can plan"):
            opening.check_planner()
        for name in options.agents:
            with self._subject("agent", f"{name} is installed, and takes these options"):
                opening.check_worker(name)
        delegations = self._daemon.feature(Delegations)
        env = job_environment(options.env, options.set_env)
        for agent in delegations.agents(env.get("PATH", os.defpath)):
            if agent.name not in (opening.planner, *options.agents) or not agent.path:
                continue
            if agent.held_until:
                message = f"{agent.name} is at a usage limit"
                self._add("warning", "agent", message, "wait; its jobs start when that lifts")
            match await delegations.logged_in(agent.name, env):
                case True:
                    self._add("ok", "login", f"{agent.name} has credentials")
                case False:
                    mend = f"run `{agent.program}` and log in, or set its API key"
                    self._add("problem", "login", f"{agent.name} is not logged in", mend)
                case None if agent.built_in:
                    mend = f"try `wavectl delegate --agent {agent.name} --prompt hello`"
                    self._add("warning", "login", f"{agent.name} cannot be asked", mend)
                case None:
                    self._add("ok", "login", f"{agent.name} runs as it is configured")

    async def _terminal(self) -> None:
        with self._subject("terminal", None):
            name = (await self._opening.destination()).terminal
            if self._daemon.terminals.get(name).status().connected:
                self._add("ok", "terminal", f"jobs run on {name}")
            else:
                self._add(
                    "warning", "terminal", f"{name} is not connected", "start it, or --on local"
                )

    def _permissions(self) -> None:
        options = self._opening.options
        if options.access != "read" and not os.access(options.cwd, os.W_OK):
            mend = "make it writable, or give --access read"
            self._add("problem", "permissions", "workers cannot write in this folder", mend)
        elif options.access == "edit" and not (options.allow or options.verify):
            message = "workers may edit files, but may be refused tests and other commands"
            self._add("warning", "permissions", message, "give --verify CMD or --allow COMMAND")
        else:
            self._add("ok", "permissions", f"workers have {options.access} access")

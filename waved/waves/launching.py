"""Starts and resumes waves."""

from __future__ import annotations

import asyncio
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from waved.core.clock import get_uptime, now_ms
from waved.core.environment import job_environment
from waved.core.tasks import spawn
from waved.daemon.feature import Provisional
from waved.daemon.peer import Peer
from waved.jobs.admission import check_variables
from waved.terminals.registry import Destination
from waved.waves.active import ActiveWaves
from waved.waves.conductor import Conductor
from waved.waves.folder import Folder
from waved.waves.machine import Machine
from waved.waves.model import Memory, WaveState
from waved.waves.opening import Opening
from waved.waves.table import Launch, Setup, WaveTable
from waved.waves.variables import WaveVariables
from waved_protocol.errors import WavedError
from waved_protocol.messages.waves import ResumeWave, StartWave, Wave, WaveCaller

if TYPE_CHECKING:
    from waved.daemon.daemon import Daemon


class Launcher:
    """Its caller sees to it that nothing else starts, resumes or cleans in the folder meanwhile."""

    def __init__(
        self, daemon: Daemon, table: WaveTable, active: ActiveWaves, variables: WaveVariables
    ) -> None:
        self._variables = variables
        self._daemon = daemon
        self._table = table
        self._active = active

    def folder(self, caller: WaveCaller[Any]) -> Folder:
        env = job_environment(caller.env, caller.set_env)
        check_variables(env)
        return Folder(caller.cwd, env, caller.umask, self._table)

    async def start(self, request: StartWave, peer: Peer) -> Provisional:
        if not request.goal.strip():
            raise WavedError("bad_request", "the goal is empty; say what the wave should achieve")
        opening = Opening(self._daemon, request, peer)
        options, folder = opening.options, self.folder(opening.options)
        assert isinstance(options, StartWave)
        destination = await self._check(opening)
        template = await asyncio.to_thread(opening.template)
        protected = await opening.check_folder(folder)
        if request.clean:
            await folder.clean()
        base = await folder.pin()
        wave = Wave(
            id=self._table.new_id(),
            goal=request.goal,
            cwd=folder.path,
            max_iterations=0,
            completion_promise=request.completion_promise,
            planner=opening.planner,
            conversation=request.conversation,
            agents=options.agents,
            verify=request.verify,
            budget=options.budget,
            base=base,
            started_at=now_ms(),
        )
        machine = Machine(WaveState(wave=wave, terms=opening.terms(), memory=Memory()))
        machine.begin(now_ms())
        await folder.show(wave)
        label = request.label or f"wave-{wave.id}"
        setup = Setup(
            request=replace(options, goal="", env=None, set_env={}, label=label),
            launch=self._launch(machine, opening, folder, destination, request.key),
            template=template,
            protected=protected,
        )
        return self._accept(machine, setup, folder, options.set_env)

    async def resume(self, request: ResumeWave, state: WaveState, peer: Peer) -> Provisional:
        wave, terms, setup = state.wave, state.terms, self._table.setup(state.wave.id)
        left = request.budget or state.money_left
        if left is not None and left <= 0:
            problem = f"wave {wave.id} has spent its budget"
            raise WavedError("bad_request", f"{problem}; say how much more with --budget")
        try:
            set_env = self._variables.load_variables(wave.id) | request.set_env
        except OSError as error:
            problem = f"cannot read wave {wave.id}'s --env from {error.filename}: {error.strerror}"
            raise WavedError("conflict", f"{problem}; start a new wave instead") from None
        caller = {"env": request.env, "set_env": set_env, "umask": request.umask}
        asked = replace(setup.request, **caller, conversation=request.conversation, budget=left)
        opening = Opening(self._daemon, asked, peer)
        options, folder = opening.options, self.folder(opening.options)
        destination = await self._check(opening)
        wave.planner, wave.conversation, wave.warning = opening.planner, request.conversation, None
        wave.budget = options.budget and round((wave.cost or 0) + options.budget, 6)
        terms.max_time = request.max_time or terms.max_time
        terms.note = request.note or terms.note
        machine = Machine(state)
        machine.begin(now_ms(), more=request.iterations or terms.max_iterations)
        await folder.show(wave)
        setup.request.umask = request.umask
        setup.launch = self._launch(machine, opening, folder, destination, request.key)
        return self._accept(machine, setup, folder, options.set_env)

    async def _check(self, opening: Opening) -> Destination:
        self._daemon.journal.require_room()
        self._daemon.jobs.require_installation()
        options = opening.options
        if refusal := self._active.refusal(options.cwd):
            raise refusal
        for other in (conductor.wave for conductor in self._active):
            if options.conversation and other.conversation == options.conversation:
                raise WavedError("conflict", f"this conversation already plans wave {other.id}")
        opening.check_options()
        for agent in options.agents:
            opening.check_worker(agent)
        opening.check_planner()
        return await opening.destination()

    def _launch(
        self,
        machine: Machine,
        opening: Opening,
        folder: Folder,
        destination: Destination,
        key: str | None,
    ) -> Launch:
        try:
            self._variables.save_variables(machine.wave.id, opening.options.set_env)
            environment = self._daemon.environments.store(folder.env)
        except OSError as error:
            raise self._daemon.journal.refusal(error) from None
        parent, max_time = opening.parent, machine.terms.max_time
        return Launch(
            environment=environment,
            destination=destination,
            ancestors=[parent.job.id, *parent.plan.ancestors] if parent else [],
            origin="rule" if parent and parent.job.origin == "rule" else "user",
            key=key,
            limits=opening.limits,
            uptime_deadline=get_uptime(max_time) if max_time else None,
        )

    def _accept(
        self, machine: Machine, setup: Setup, folder: Folder, variables: dict[str, str]
    ) -> Provisional:
        daemon, number = self._daemon, machine.wave.id
        conductor = Conductor(daemon, self._table, machine, setup, folder, variables)
        machine.wave.seq = daemon.bus.head
        self._active.add(conductor)
        conductor.save(with_setup=True)

        def accepted() -> Wave:
            self._active.run(conductor)
            return conductor.record()

        def withdraw() -> None:
            self._active.remove(conductor)
            self._table.withdraw(number)
            mark = b'"wave":%d,' % number
            daemon.bus.withdraw(
                lambda event: event.topic.type.startswith("wave_") and mark in event.template
            )
            daemon.environments.release(setup.launch.environment)
            resumed = self._table.find(number)
            spawn(
                folder.show(resumed.wave if resumed else replace(machine.wave, state="cancelled"))
            )

        return Provisional(accepted, withdraw)

"""The requests that start and manage waves."""

from __future__ import annotations

import asyncio
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING, Any, ClassVar
from weakref import WeakValueDictionary

from waved.core.clock import now_ms
from waved.core.environment import base_environment
from waved.daemon.feature import Feature, Provisional, handles
from waved.daemon.peer import Peer
from waved.jobs.admission import plain_name
from waved.waves.active import ActiveWaves
from waved.waves.conductor import Conductor
from waved.waves.folder import Folder
from waved.waves.launching import Launcher
from waved.waves.machine import Machine
from waved.waves.model import WaveState
from waved.waves.opening import Opening, real_folder
from waved.waves.preflight import Preflight
from waved.waves.settings import WaveSettings
from waved.waves.table import WaveTable
from waved.waves.variables import WaveVariables
from waved.worktrees.git import find_root
from waved_protocol.errors import WavedError
from waved_protocol.messages.daemon import Diagnosis
from waved_protocol.messages.waves import (
    AnswerWave,
    CancelWave,
    CleanedFiles,
    CleanWave,
    ListWaves,
    PauseWave,
    PreflightWave,
    PromptWave,
    ResumeWave,
    ShowWave,
    StartWave,
    WaitWave,
    Wave,
    WaveChoice,
    WaveList,
    WaveTurn,
)
from waved_protocol.text import printable

if TYPE_CHECKING:
    from waved.daemon.daemon import Daemon


class Waves(Feature):
    name = "waves"
    sections: ClassVar[dict[str, Any]] = {"waves": WaveSettings}

    def __init__(self, daemon: Daemon) -> None:
        super().__init__(daemon)
        self._table = WaveTable(daemon.journal, daemon.notes)
        self._active = ActiveWaves(daemon)
        self._variables = WaveVariables(daemon.environments, daemon.notes)
        self._launcher = Launcher(daemon, self._table, self._active, self._variables)
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        for state in self._table.active():
            self._recover(state)

    def _recover(self, state: WaveState) -> None:
        setup = self._table.setup(state.wave.id)
        machine, environments = Machine(state), self.daemon.environments
        environments.hold(setup.launch.environment)
        try:
            env = environments.load(setup.launch.environment)
            variables = self._variables.load_variables(state.wave.id)
        except OSError as error:
            env, variables = dict(base_environment()), {}
            machine.end("cancelled", f"its stored environment cannot be read: {error.strerror}")
        folder = Folder(state.wave.cwd, env, setup.request.umask, self._table)
        self._active.add(Conductor(self.daemon, self._table, machine, setup, folder, variables))

    async def start(self) -> None:
        for conductor in self._active:
            conductor.save()
            self._active.run(conductor)
        asyncio.get_running_loop().call_soon(self.tidy)

    async def stop(self) -> None:
        self._active.stop()

    def tidy(self) -> None:
        self._table.remove_ended_before(now_ms() - round(self.daemon.config.jobs.keep_for * 1000))
        self.daemon.journal.flush()
        self._variables.remove_unused(
            lambda wave: bool(self._active.get(wave) or self._table.find(wave))
        )

    def status(self) -> object:
        shown = ("id", "cwd", "phase", "iteration", "max_iterations", "cost")
        waves = (conductor.wave for conductor in self._active)
        return [{name: getattr(wave, name) for name in shown} for wave in waves] or None

    def notices(self) -> list[str]:
        waves = (conductor.wave for conductor in self._active)
        return [f"wave {wave.id} is paused: {wave.paused}" for wave in waves if wave.paused]

    @asynccontextmanager
    async def _alone_in(self, folder: str) -> AsyncIterator[None]:
        async with self._locks.setdefault(folder, asyncio.Lock()):
            self.daemon.journal.flush()
            yield

    @handles(StartWave)
    async def start_wave(self, request: StartWave, peer: Peer) -> Wave | Provisional:
        async with self._alone_in(real_folder(request.cwd)):
            if request.key and (first := self._table.with_key(plain_name("key", request.key))):
                return self._record(first)
            return await self._launcher.start(request, peer)

    @handles(ResumeWave)
    async def resume(self, request: ResumeWave, peer: Peer) -> Wave | Provisional:
        wave = self._choose(request).wave
        async with self._alone_in(wave.cwd):
            state = self._get(wave.id)
            if request.key and request.key == self._table.setup(wave.id).launch.key:
                return self._record(state)
            return await self._launcher.resume(request, state, peer)

    @handles(ShowWave, writes=False)
    def show(self, request: ShowWave, peer: Peer) -> Wave:
        return self._record(self._choose(request))

    @handles(ListWaves, writes=False)
    def list_waves(self, request: ListWaves, peer: Peer) -> WaveList:
        self.daemon.journal.flush()
        return WaveList([self._record(state) for state in self._table.newest(request.limit)])

    @handles(WaitWave, writes=False)
    def wait(self, request: WaitWave, peer: Peer) -> Wave | asyncio.Future[Wave]:
        return self._when_ended(self._choose(request).wave, request.timeout)

    @handles(CancelWave, writes=False)
    def cancel(self, request: CancelWave, peer: Peer) -> Wave | asyncio.Future[Wave]:
        wave = self._choose(request).wave
        if conductor := self._active.get(wave.id):
            conductor.end("cancelled", "stopped on request")
        return self._when_ended(wave, None)

    def _when_ended(self, wave: Wave, timeout: float | None) -> Wave | asyncio.Future[Wave]:
        if not (conductor := self._active.get(wave.id)):
            return wave
        return self._active.when(conductor, lambda: conductor.ended, conductor.record, timeout)

    @handles(CleanWave, writes=False)
    async def clean(self, request: CleanWave, peer: Peer) -> CleanedFiles:
        folder = real_folder(request.cwd)
        async with self._alone_in(folder):
            if refusal := self._active.refusal(folder):
                raise refusal
            return await Folder(folder, base_environment(), 0o022, self._table).clean()

    @handles(PreflightWave, writes=False)
    async def preflight(self, request: PreflightWave, peer: Peer) -> Diagnosis:
        opening = Opening(self.daemon, request, peer)
        folder = self._launcher.folder(opening.options)
        preflight = Preflight(self.daemon, opening)
        return Diagnosis(await preflight.run(folder, self._active.refusal(folder.path)))

    @handles(PromptWave, writes=False)
    def prompt(self, request: PromptWave, peer: Peer) -> WaveTurn | asyncio.Future[WaveTurn]:
        wave, conductor = self._planned_by(request)
        if not conductor:
            return WaveTurn(wave)
        machine = conductor.machine
        if wave.paused:
            machine.conversation_paused(None)
            conductor.save()

        def turn() -> WaveTurn:
            if not machine.awaits_conversation():
                return WaveTurn(conductor.record())
            return WaveTurn(conductor.record(), machine.memory.turn, conductor.prompt())

        return self._active.when(
            conductor,
            lambda: conductor.ended or machine.awaits_conversation(),
            turn,
            request.timeout,
        )

    @handles(AnswerWave)
    def answer(self, request: AnswerWave, peer: Peer) -> Wave:
        wave, conductor = self._planned_by(request)
        if conductor:
            conductor.machine.conversation_answered(request.turn, request.answer)
            conductor.save()
        return wave

    @handles(PauseWave)
    def pause(self, request: PauseWave, peer: Peer) -> Wave:
        wave, conductor = self._planned_by(request)
        if conductor:
            conductor.machine.conversation_paused(printable(request.reason))
            conductor.save()
        return wave

    def _planned_by(
        self, request: PromptWave | AnswerWave | PauseWave
    ) -> tuple[Wave, Conductor | None]:
        self.daemon.journal.flush()
        wave = self._get(request.wave).wave
        if wave.conversation != request.conversation:
            raise WavedError("conflict", f"wave {wave.id} has another planner")
        return wave, self._active.get(wave.id)

    def _record(self, state: WaveState) -> Wave:
        conductor = self._active.get(state.wave.id)
        return conductor.record() if conductor else state.wave

    def _get(self, wave: int) -> WaveState:
        conductor = self._active.get(wave)
        if state := conductor.machine.state if conductor else self._table.find(wave):
            return state
        raise WavedError("not_found", f"there is no wave {wave}; see `wavectl wave list`")

    def _choose(self, choice: WaveChoice[Any] | ResumeWave) -> WaveState:
        self.daemon.journal.flush()
        if choice.wave is not None:
            return self._get(choice.wave)
        start = folder = real_folder(choice.cwd)
        top = find_root(start) or start
        while not (state := self._table.latest_in(folder)) and folder != top:
            folder = os.path.dirname(folder)
        if state:
            return state
        problem = f"there is no wave in {printable(start)}"
        raise WavedError(
            "not_found", f"{problem}; `wavectl wave list` shows those of other folders"
        )


FEATURE = Waves

"""Wave as a terminal: who sits in it, and blocks for runners."""

import contextlib
from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from waved.terminals.addressing import pin_placement
from waved.terminals.base import (
    Affinity,
    Caller,
    PaneAddress,
    Placement,
    TerminalConfig,
    TerminalHost,
)
from waved.terminals.capabilities import Location, Panes
from waved.terminals.wave.blocks import NOT_STARTED, Block, Blocks, command_line
from waved.terminals.wave.config import KNOWN_BUILDS, Seat, WaveConfig
from waved.terminals.wave.history import last_lines, read_record
from waved.terminals.wave.link import Link
from waved.terminals.wave.wsh import NEEDS_FORK, Wsh, WshError
from waved_protocol.errors import WavedError
from waved_protocol.messages.daemon import Finding, TerminalStatus
from waved_protocol.text import printable


class WaveHosting(Panes):
    config_type = WaveConfig
    config: WaveConfig
    absence = "this is not Wave Terminal (no WAVETERM_JWT); run wavectl in one of its blocks"

    def __init__(self, name: str, config: TerminalConfig, host: TerminalHost) -> None:
        super().__init__(name, config, host)
        self._wsh = Wsh(self.config)
        self._blocks = Blocks(self._wsh)
        self._link = Link(name, host, self._wsh, self._blocks)
        self._last_caller_in_tab: dict[str, str] = {}
        self._tokenless_runners: set[int | str] = set()

    @classmethod
    def discover(cls, caller: Caller) -> TerminalConfig | None:
        return next((build for build in KNOWN_BUILDS if Seat.of(caller, build)), None)

    def meet(self, caller: Caller) -> None:
        if seat := Seat.of(caller, self.config):
            self._wsh.offer(seat)
            self._blocks.note(seat)
            self._link.nudge()

    async def stop(self) -> None:
        await self._link.close()

    async def settled(self) -> None:
        # After a restart, a runner that is still in its block is about to bring a token back.
        expected = any(pane.terminal == self.name for pane in self.host.runner_panes())
        if self._wsh.has_token or expected:
            await self._link.tried.wait()

    def status(self) -> TerminalStatus:
        return TerminalStatus(
            name=self.name,
            kind="wave",
            connected=self._link.problem is None,
            sessions=self._blocks.workspaces,
            problem=self._link.problem,
        )

    async def diagnose(self) -> list[Finding]:
        subject = f"terminal {self.name}"
        if not self._wsh.has_token:
            return []
        try:
            await self._blocks.everywhere()
            is_fork = await self._wsh.is_fork()
        except WavedError as error:
            return [Finding("problem", subject, error.message, "run wavectl in a new Wave block")]
        lacking = "" if is_fork else f"; using tabs, keys or placement {NEEDS_FORK}"
        findings = [Finding("ok", subject, f"wsh answers{lacking}")]
        if self._link.deafness:
            message = f"its blocks yield no events: {self._link.deafness}"
            findings.append(Finding("warning", subject, message))
        return findings

    def affinity(self, caller: Caller) -> Affinity:
        return Affinity.INSIDE if Seat.of(caller, self.config) else Affinity.NONE

    async def locate(self, caller: Caller) -> Location | None:
        seat = Seat.of(caller, self.config)
        if not (seat and seat.block and seat.workspace):
            return None
        return Location(PaneAddress(self.name, seat.workspace, seat.block), seat.tab or None)

    async def sessions(self, caller: Caller) -> list[str]:
        if not self._link.hears:
            await self._blocks.everywhere()
        return self._blocks.workspaces

    async def place(self, caller: Caller, wanted: Placement) -> Placement:
        return await self._complete(caller, await pin_placement(self, caller, wanted))

    async def _complete(self, caller: Caller, where: Placement) -> Placement:
        """Give a pinned placement a tab that is likely to be shown, and so to start its blocks."""
        seat = Seat.of(caller, self.config) or self._wsh.seat
        self._last_caller_in_tab[seat.tab] = seat.block
        if where.tab is None:
            if seat.tab and seat.workspace and where.session in (None, seat.workspace):
                return Placement(session=seat.workspace, tab=seat.tab)
            return await self._any_tab(where.session)
        if where == Placement(session=where.session, tab=where.tab):
            return where
        await self._wsh.require_fork("placing a block")
        if where.target is None:
            return replace(where, target=(await self._any_block(where.session, where.tab)).id)
        return where

    async def _any_block(self, workspace: str | None, tab: str | None = None) -> Block:
        """The latest caller's block, else one in its tab, else the first."""
        blocks = await (self._blocks.within(workspace) if workspace else self._blocks.everywhere())
        seat = self._wsh.seat
        if not (blocks := [block for block in blocks if tab in (None, block.tab)]):
            where = f"tab {tab}" if tab else f"session {workspace!r}" if workspace else "any tab"
            raise WavedError("not_found", f"terminal {self.name} has no block in {where}")
        return max(blocks, key=lambda block: (block.id == seat.block, block.tab == seat.tab))

    async def _any_tab(self, workspace: str | None) -> Placement:
        block = await self._any_block(workspace)
        return Placement(session=block.workspace, tab=block.tab)

    def _address(self, block: Block) -> PaneAddress:
        return PaneAddress(self.name, block.workspace, block.id)

    async def _give_focus_back(self, new: Block) -> None:
        """Every new block takes its tab's focus."""
        if caller_block := self._blocks.known.get(self._last_caller_in_tab.get(new.tab, "")):
            with contextlib.suppress(WavedError):  # Older builds cannot.
                await self._blocks.focus(caller_block)

    def _command(
        self, argv: Sequence[str], env: Mapping[str, str], where: Placement
    ) -> dict[str, object]:
        """Metadata of a block that runs `argv`, once: without `runonce`, at each start of Wave.

        A command gets Wave's own environment, so the variables that `wsh` needs are added, the
        token by Wave itself. The block's id is not known before it exists.
        """
        prefix = self.config.prefix
        own = {f"{prefix}_TABID": where.tab or "", f"{prefix}_WORKSPACEID": where.session or ""}
        return {
            "controller": "cmd",
            "cmd": command_line(argv, {**env, **own}),
            "cmd:shell": True,
            "cmd:jwt": True,
            "cmd:runonce": True,
            "cmd:runonstart": True,
            "cmd:closeonexit": True,
            "cmd:closeonexitdelay": 0,
        }

    async def start_runner(self, argv: Sequence[str], placement: Placement) -> PaneAddress:
        if placement.target is not None:
            # Wave accepts a target that has closed, and never shows the new block.
            target = PaneAddress(self.name, placement.session or "", placement.target)
            await self._blocks.find(target)
        try:
            block = await self._open_runner(argv, placement)
        except WshError as error:
            if "tab not found" not in error.said:
                raise
            block = await self._open_runner(argv, await self._any_tab(placement.session))
        await self._give_focus_back(block)
        return self._address(block)

    async def _open_runner(self, argv: Sequence[str], where: Placement) -> Block:
        """`wsh run` comes second: it stores the token, and gives the command none of its own."""
        if where.tab is None:
            where = await self._complete(Caller(), where)
        meta = self._command(argv, {}, where) | {"frame:title": "waved"}
        try:
            return await self._blocks.create(where, "term", meta)
        except WshError as error:
            if "unknown command" not in error.said:
                raise
        block = await self._blocks.run(where, str(meta["cmd"]))
        self._tokenless_runners.add(block.id)
        return block

    async def abandon_runner(self, pane: PaneAddress) -> str | None:
        try:
            block = await self._blocks.find(pane)
            record = await read_record(self._wsh, block.id)
            # Closing the last block would close the window.
            if len(await self._blocks.within(block.workspace)) > 1:
                await self._blocks.delete(block)
        except WavedError as error:
            return "its block was closed" if error.code == "not_found" else error.message
        if block.meta.get("cmd:runonce"):
            return f"its block never started: {NOT_STARTED}"
        shown = " ".join(filter(None, last_lines(record, 8)))
        return f"its block shows: {printable(shown, 500)}" if shown else None

    def pane_environment(self, pane: PaneAddress) -> dict[str, str]:
        variables = {f"{self.config.prefix}_BLOCKID": str(pane.pane_id)}
        if pane.pane_id in self._tokenless_runners:
            variables[f"{self.config.prefix}_JWT"] = self._wsh.seat.token
        return variables

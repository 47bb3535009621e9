"""The daemon's terminals: which exist, where a job goes, and the way of their events to the bus."""

import asyncio
import functools
import importlib
import itertools
import pkgutil
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

import waved.terminals
from waved.bus.bus import Bus
from waved.bus.filters import Topic
from waved.core.clock import now_ms
from waved.core.settings import decode_unit
from waved.core.tasks import spawn
from waved.store.journal import Journal
from waved.store.notes import Notes
from waved.terminals.addressing import placement_of, terminal_of
from waved.terminals.base import (
    Affinity,
    Caller,
    PaneAddress,
    Placement,
    Terminal,
    TerminalConfig,
)
from waved.terminals.capabilities import Panes
from waved_protocol.errors import WavedError
from waved_protocol.messages.jobs import Job, JobOptions

LOCAL = "local"
SETTLE_SECONDS = 2.0
# Only reached while commits fail; past it, terminal events are dropped and a gap says so.
MAX_BACKLOG = 100_000


class Destination(Struct, frozen=True):
    """Where a job will run."""

    terminal: str = LOCAL
    placement: Placement = Placement()
    named: bool = False
    caller_pane: PaneAddress | None = None


@functools.cache
def terminal_kinds() -> dict[str, type[Terminal]]:
    found = pkgutil.iter_modules(waved.terminals.__path__, "waved.terminals.")
    modules = (importlib.import_module(module.name) for module in found)
    types = (module.TERMINAL for module in modules if hasattr(module, "TERMINAL"))
    return {_kind(terminal.config_type): terminal for terminal in types}


def _kind(config_type: type[TerminalConfig]) -> str:
    return str(config_type.__struct_config__.tag)


class Terminals:
    def __init__(self, state_dir: Path, journal: Journal, bus: Bus, notes: Notes) -> None:
        self.after_commit = journal.after_commit
        self.state_dir = state_dir
        self.jobs_by_pane: dict[PaneAddress, int | None] = {}
        """Each runner's pane, with its latest job."""
        self._bus = bus
        self._notes = notes
        self._terminals: dict[str, Terminal] = {}
        self._unsettled: set[Terminal] = set()
        self._overflowed: set[str] = set()

    def __iter__(self) -> Iterator[Terminal]:
        return iter(list(self._terminals.values()))

    def find(self, name: str) -> Terminal | None:
        return self._terminals.get(name)

    def get(self, name: str) -> Terminal:
        if terminal := self.find(name):
            return terminal
        if (kind := terminal_kinds().get(name)) and kind.absence:
            raise WavedError("not_found", kind.absence)
        raise WavedError(
            "not_found",
            f"there is no terminal {name!r}; there are {', '.join(self._terminals)}, "
            "and a [terminals.NAME] table in the configuration adds one",
        )

    async def configure(self, configured: Mapping[str, TerminalConfig]) -> None:
        wanted = dict(configured)
        for kind in terminal_kinds().values():
            listed = any(type(config) is kind.config_type for config in configured.values())
            if kind.implied_name and not listed:
                wanted.setdefault(kind.implied_name, kind.config_type())
        for name, stored in self._notes.under("terminal:", dict[str, Any]).items():
            config_type = terminal_kinds()[stored["kind"]].config_type
            config = msgspec.convert(stored, config_type, dec_hook=decode_unit)
            if name in wanted or config in wanted.values():
                self._notes.delete(f"terminal:{name}")
            else:
                wanted[name] = config
        for terminal in self:
            if wanted.get(terminal.name) != terminal.config:
                del self._terminals[terminal.name]
                await terminal.remove()
        for name, config in wanted.items():
            if name not in self._terminals:
                await self._add(name, config)

    async def stop(self) -> None:
        await asyncio.gather(*(terminal.stop() for terminal in self))

    async def settled(self) -> None:
        """Wait, briefly and once, until each terminal knows whether it is connected."""
        if waiting := list(self._unsettled):
            with suppress(TimeoutError):
                async with asyncio.timeout(SETTLE_SECONDS):
                    await asyncio.gather(*(terminal.settled() for terminal in waiting))
            self._unsettled.difference_update(waiting)

    async def around(self, caller: Caller) -> tuple[Terminal, Affinity]:
        """The terminal with the best claim on the caller, found from its environment if new."""
        for terminal in self._terminals.values():
            terminal.meet(caller)
        await self.settled()
        best, affinity = self._best_claim(caller)
        # A multiplexer inside a known terminal is where the caller really sits.
        for name, kind in terminal_kinds().items():
            config = kind.discover(caller)
            if config and not self._claimed_by(kind, config, caller):
                names = itertools.chain([name], (f"{name}-{n}" for n in itertools.count(2)))
                free = next(name for name in names if name not in self._terminals)
                self._notes.set(f"terminal:{free}", config)
                (await self._add(free, config)).meet(caller)
                await self.settled()
                best, affinity = self._best_claim(caller)
        if affinity >= Affinity.INSIDE and not best.status().connected:
            self._unsettled.add(best)
            await self.settled()
        return best, affinity

    async def destination(
        self, caller: Caller, options: JobOptions[Any], parent: Job | None = None
    ) -> Destination:
        name = options.on or terminal_of(options.target)
        # A headless job may be so because its caller's session is private.
        if not name and parent and parent.terminal == LOCAL:
            name = LOCAL
        terminal, affinity = self.get(LOCAL), Affinity.INSIDE
        if name != LOCAL or options.notify:
            terminal, affinity = await self.around(caller)
        here = None
        if options.notify and isinstance(terminal, Panes):
            with suppress(WavedError):
                here = await terminal.locate(caller)
        if name:
            terminal = self.get(name)
            if isinstance(terminal, Panes) and not terminal.status().connected:
                # Tries to connect now, and says why not.
                await terminal.sessions(caller)
        elif affinity == Affinity.PRIVATE:
            terminal = self.get(LOCAL)
        if options.tty and terminal.name == LOCAL:
            message = "a job with a terminal (--tty, --mode scrollback) needs a pane"
            raise WavedError("unsupported", f"{message}, and this one would run headless")
        named = bool(name) or affinity == Affinity.INSIDE
        placement = await terminal.place(caller, placement_of(options))
        return Destination(terminal.name, placement, named, here.pane if here else None)

    def emit(self, event_type: str, terminal: str, **fields: Any) -> None:
        if self._bus.backlog >= MAX_BACKLOG:
            if terminal not in self._overflowed:
                self._overflowed.add(terminal)
                self._bus.emit("gap", terminal=terminal, reason="storage")
            return
        self._overflowed.discard(terminal)
        marked = fields.pop("job", None)
        if "pane_id" in fields:
            pane = PaneAddress(terminal, fields.get("session", ""), fields["pane_id"])
            if pane in self.jobs_by_pane:
                fields["job"] = marked or self.jobs_by_pane[pane]
        self._bus.emit(event_type, terminal=terminal, **fields)

    def emit_output(self, pane: PaneAddress, data: bytes) -> None:
        if self._bus.output_wanted:
            job = self.jobs_by_pane.get(pane)
            topic = Topic("pane_output", pane.terminal, pane.session, pane.pane_id, job)
            fields = {k: v for k, v in msgspec.structs.asdict(topic).items() if v is not None}
            self._bus.emit_live(topic, {**fields, "ts": now_ms(), "data_base64": data})

    def remember(self, terminal: str, value: bytes | None) -> None:
        if value is None:
            self._notes.delete(f"remembered:{terminal}")
        else:
            self._notes.set(f"remembered:{terminal}", value)

    def recall(self, terminal: str) -> bytes | None:
        return self._notes.get(f"remembered:{terminal}", bytes, None)

    def vanished(self, terminal: str) -> None:
        if self._notes.get(f"terminal:{terminal}", dict, None) and terminal in self._terminals:
            self._notes.delete(f"terminal:{terminal}")
            spawn(self._terminals.pop(terminal).remove())

    def runner_panes(self) -> set[PaneAddress]:
        return set(self.jobs_by_pane)

    async def _add(self, name: str, config: TerminalConfig) -> Terminal:
        terminal = self._terminals[name] = terminal_kinds()[_kind(type(config))](name, config, self)
        self._unsettled.add(terminal)
        await terminal.start()
        return terminal

    def _best_claim(self, caller: Caller) -> tuple[Terminal, Affinity]:
        best, strongest = self._terminals[LOCAL], Affinity.NONE
        for terminal in self._terminals.values():
            affinity = terminal.affinity(caller)
            nested = affinity == strongest == Affinity.INSIDE and terminal.runs_inside_others
            if affinity > strongest or nested:
                best, strongest = terminal, affinity
        return best, strongest

    def _claimed_by(self, kind: type[Terminal], config: TerminalConfig, caller: Caller) -> bool:
        return any(
            type(terminal) is kind
            and (terminal.config == config or terminal.affinity(caller) >= Affinity.INSIDE)
            for terminal in self._terminals.values()
        )

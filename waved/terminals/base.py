"""What the daemon needs from every terminal: its events, and a pane to start a runner in."""

import enum
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import ClassVar, Protocol

from msgspec import Struct

from waved.core.settings import Section
from waved_protocol.errors import WavedError
from waved_protocol.messages.daemon import Finding, TerminalStatus
from waved_protocol.messages.jobs import Position


class TerminalConfig(Section, tag_field="kind", frozen=True):
    """A `[terminals.NAME]` table. A subclass's `tag` is its `kind`."""


class Caller(Struct, frozen=True):
    """Who made a request. `env` still holds terminal tokens: never store or log it."""

    pid: int | None = None
    env: Mapping[str, str] = {}


class Placement(Struct, frozen=True, omit_defaults=True):
    """Where a pane should open. A warm runner serves later jobs with an equal placement."""

    session: str | None = None
    tab: str | None = None
    target: str | None = None
    position: Position | None = None
    size: int | None = None


class PaneAddress(Struct, frozen=True):
    terminal: str
    session: str
    pane_id: int | str

    def __str__(self) -> str:
        return f"{self.terminal}:{self.session}:{self.pane_id}"


class Affinity(enum.IntEnum):
    """A terminal's claim on a job that names none. The highest wins."""

    NONE = 0
    AVAILABLE = 1
    """The caller is elsewhere, but this terminal takes such jobs."""
    INSIDE = 2
    """The caller sits in this terminal."""
    PRIVATE = 3
    """The caller sits where output must not be shown to others: the job runs headless."""


class TerminalHost(Protocol):
    """The daemon, as a terminal sees it."""

    @property
    def state_dir(self) -> Path: ...

    def emit(self, event_type: str, terminal: str, **fields: object) -> None:
        """Store and publish an event. `ts` is now unless given; text must be valid UTF-8."""

    def emit_output(self, pane: PaneAddress, data: bytes) -> None:
        """Send `pane_output` to the subscribers who asked for it, if any. It is never stored."""

    def remember(self, terminal: str, value: bytes | None) -> None:
        """Keep a small value, or none, in the same commit as the events of this turn."""

    def recall(self, terminal: str) -> bytes | None: ...

    def after_commit(self, callback: Callable[[], object]) -> None:
        """Call back once all that was emitted so far is durable."""

    def vanished(self, terminal: str) -> None:
        """Its server is gone for good. If it was discovered, it is removed and forgotten."""

    def runner_panes(self) -> set[PaneAddress]:
        """The panes that hold a live runner, those of earlier daemons included."""


class Terminal(ABC):
    """One connection to a terminal. Failures that a user should read are `WavedError`s."""

    config_type: ClassVar[type[TerminalConfig]]

    implied_name: ClassVar[str | None] = None
    """Set if this kind exists, with default settings, when the configuration has none of it."""

    absence: ClassVar[str | None] = None
    """What to tell a user who names this kind while there is no such terminal."""

    linger: ClassVar[float | None] = 10.0
    """Seconds that an idle runner keeps its pane; `None` is for ever."""

    linger_after_failure: ClassVar[float | None] = 120.0

    runs_inside_others: ClassVar[bool] = False
    """Whether this kind wins when a caller sits in it and in another, as with tmux in Wave."""

    alternate_screen: ClassVar[bool] = False
    """Whether runners must keep the pane's scrollback empty."""

    def __init__(self, name: str, config: TerminalConfig, host: TerminalHost) -> None:
        self.name = name
        self.config = config
        self.host = host

    @classmethod
    def discover(cls, caller: Caller) -> TerminalConfig | None:
        """Settings for the terminal of this kind that the caller sits in, if any.

        Asked for each request that places something, so it does no I/O. The settings are
        stored, so that the terminal comes back after a restart: they must hold no secret.
        """
        return None

    async def start(self) -> None:  # noqa: B027
        """Begin connecting, and keep reconnecting in the background. Returns promptly."""

    async def stop(self) -> None:  # noqa: B027
        """The daemon is exiting. Must leave the terminal and its runners unharmed."""

    async def remove(self) -> None:
        """This terminal has left the configuration, so no later daemon will pick it up."""
        await self.stop()

    async def settled(self) -> None:  # noqa: B027
        """Return once the first attempt to connect has worked or failed. The caller bounds it."""

    @abstractmethod
    def status(self) -> TerminalStatus: ...

    async def diagnose(self) -> list[Finding]:
        """Findings for `wavectl doctor`."""
        return []

    def meet(self, caller: Caller) -> None:  # noqa: B027
        """A client, or one of this terminal's runners, has shown its environment."""

    def affinity(self, caller: Caller) -> Affinity:
        """Asked of every terminal for each request that places something: keep it cheap."""
        return Affinity.NONE

    async def place(self, caller: Caller, wanted: Placement) -> Placement:
        """Check a job's placement at submission, and pin down whatever depends on the caller.

        On the path of every job, so it does no I/O for the default placement.
        """
        if wanted != Placement():
            message = f"this job would run in `{self.name}`, which has no sessions, tabs or panes"
            raise WavedError("unsupported", message)
        return wanted

    @abstractmethod
    async def start_runner(self, argv: Sequence[str], placement: Placement) -> PaneAddress | None:
        """Open a pane whose process is `argv`: a short command line that holds no user text.

        The daemon bounds the time until the runner connects. Raises `unavailable` if the
        terminal is gone, and then the job runs headless.
        """

    async def abandon_runner(self, pane: PaneAddress) -> str | None:
        """The runner in `pane` never connected: tidy up, and say why if that is known."""
        return None

    def pane_environment(self, pane: PaneAddress) -> dict[str, str]:
        """Variables that name `pane` to its jobs, beyond those the runner inherits from it."""
        return {}

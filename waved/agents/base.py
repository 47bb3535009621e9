"""What waved must know of an agent: what it can do, how it starts, and how to read it."""

from typing import ClassVar

from msgspec import Struct

from waved.agents.task import Definition, Options, Usage
from waved.agents.transcript import Transcript
from waved_protocol.errors import WavedError
from waved_protocol.messages.delegation_record import ACCESS_LEVELS, Access

MAX_ARGUMENT_BYTES = 120_000
"""Linux refuses a single argument of 128 KiB."""


class Turn(Struct, kw_only=True, frozen=True):
    """One run of the agent."""

    options: Options
    prompt: str = ""
    stem: str = ""
    """Files for this run may be named `stem` + `.anything`."""
    conversation: str | None = None
    cap: float | None = None

    @property
    def prompt_path(self) -> str:
        return f"{self.stem}.prompt"


class Launch(Struct, frozen=True):
    argv: list[str]
    stdin: str | None = None
    """The text for its standard input, if that is where the prompt goes."""
    env: dict[str, str] = {}
    summary_path: str | None = None
    """A file that the agent writes as it ends, for `Transcript.feed_summary`."""
    spooled: bool = False
    """Whether its output must be a file, since it exits without waiting for a full pipe."""


class Agent:
    """A built-in agent is one module with a subclass, listed in `catalog.BUILT_IN`."""

    install: ClassVar[str | None] = None
    login_check: ClassVar[tuple[str, ...]] = ()
    """Arguments with which it exits 0 only if it has credentials."""
    levels: tuple[Access, ...] = ACCESS_LEVELS
    allows_commands = True
    resumes = True
    reports_cost = False
    """Whether a budget can be kept: it reports cost in time to be stopped."""
    forgets_on_sigterm = False
    """Whether only SIGKILL leaves the turn that it is in saved for resuming."""

    def __init__(self, definition: Definition) -> None:
        self.definition = definition
        self.name = definition.name
        self.program = definition.argv

    def launch(self, turn: Turn) -> Launch:
        """Its non-interactive form. Does no I/O; raises `WavedError` for what cannot work."""
        raise NotImplementedError

    def launch_interactive(self, turn: Turn) -> Launch:
        """Its form for a person at a terminal. The prompt is empty for `wavectl attach`."""
        raise NotImplementedError

    def launch_tally(self, conversation: str) -> Launch | None:
        """A run that asks no model and only reports what a conversation has used."""
        return None

    def transcript(self, options: Options, counted: Usage) -> Transcript:
        raise NotImplementedError


def option(flag: str, value: object) -> list[str]:
    """`--flag=value`, which no value can turn into another flag; nothing without a value."""
    return [f"{flag}={value}"] if value else []


def as_argument(prompt: str) -> str:
    if "\0" in prompt or len(prompt.encode(errors="replace")) > MAX_ARGUMENT_BYTES:
        raise WavedError(
            "bad_request",
            f"here the prompt travels as an argument, which holds {MAX_ARGUMENT_BYTES:,} bytes "
            "and no NUL; shorten it, or have the agent read it from stdin or {prompt_file}",
        )
    return prompt

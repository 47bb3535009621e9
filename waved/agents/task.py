"""What the daemon and the driver tell each other about a delegation."""

from msgspec import Struct

from waved_protocol.messages.delegation_record import Access, Refusal, Tokens, Verification

DRIVER = "agent"
TASK_KEY = "task"
PROGRESS_KEY = "state"
REPORT_KEY = "attempt_report"


class Usage(Struct, frozen=True, omit_defaults=True):
    tokens: Tokens = Tokens()
    cost: float | None = None

    def plus(self, other: Usage, sign: int = 1) -> Usage:
        mine, theirs = self.tokens, other.tokens
        tokens = Tokens(
            mine.input + sign * theirs.input,
            mine.cached + sign * theirs.cached,
            mine.output + sign * theirs.output,
        )
        if other.cost is None:
            return Usage(tokens, self.cost)
        return Usage(tokens, round((self.cost or 0) + sign * other.cost, 9))

    def since(self, before: Usage) -> Usage:
        """What a running total has gained. A total that fell was started afresh."""
        gained = self.plus(before, -1)
        return self if gained.tokens.input < 0 or (gained.cost or 0) < 0 else gained


class Definition(Struct, kw_only=True, frozen=True, omit_defaults=True):
    """How to start an agent. It travels with the job, so a reload changes no queued job."""

    name: str
    argv: list[str]
    like: str | None = None
    """The built-in agent whose flags and output it has."""
    access: dict[Access, list[str]] = {}
    model_args: list[str] = []
    allow_args: list[str] = []


class Options(Struct, kw_only=True, omit_defaults=True):
    access: Access = "edit"
    model: str | None = None
    allow: list[str] = []
    """First words of commands."""
    may_run: list[str] = []
    """Whole pieces of shell text."""
    args: list[str] = []


class Task(Struct, kw_only=True, omit_defaults=True):
    """What was asked. It never changes."""

    agent: Definition
    options: Options
    tty: bool = False
    resumes: bool = False
    answer_only: bool = False
    verify: str | None = None
    verify_retries: int = 0


class Progress(Struct, kw_only=True, omit_defaults=True):
    """Where an attempt takes up the work."""

    conversation: str | None = None
    counted: Usage = Usage()
    """What has already been put down to some job, of all that the conversation has used."""
    began: int | None = None
    """When the attempt began in which the agent first acted on the prompt, in Unix nanoseconds."""
    setback: str | None = None
    """Why the attempt before did not finish the work."""
    interrupted: bool = False
    """Whether this retries a job that was cut short, whose conversation is kept however young."""
    cap: float | None = None
    """The dollars that this attempt may spend."""
    answers: list[tuple[int, str]] = []
    """Jobs whose answers go into the prompt, each with the path of its stdout."""


class Limit(Struct, frozen=True, omit_defaults=True):
    """A rate or usage limit, in the agent's words."""

    message: str
    lifts_at: float | None = None
    """Unix seconds, where the agent gave a number."""
    wait: float | None = None
    """Seconds from now, likewise."""


class Report(Struct, kw_only=True, omit_defaults=True):
    """What an attempt has done so far."""

    folder: str | None = None
    conversation: str | None = None
    used: Usage = Usage()
    counted: Usage = Usage()
    began: int | None = None
    refusals: list[Refusal] = []
    verification: Verification | None = None
    limit: Limit | None = None
    time_zone: str | None = None
    """The agent's `TZ`, which a limit's message is to be read in."""
    capped: bool = False

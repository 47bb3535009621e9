"""A job as the daemon holds it: the public record, and the plan that only the daemon sees."""

from typing import Any

from msgspec import Struct

from waved.core.clock import Uptime, get_uptime, now_ms
from waved.core.process_limits import ProcessLimits
from waved.runner.messages import Outcome, StdinState
from waved.terminals.base import PaneAddress, Placement
from waved_protocol.messages.jobs import Job

UNENDED = ("queued", "running")


class Plan(Struct, kw_only=True, omit_defaults=True):
    environment: str
    """The name of its file among the `Environments`."""
    has_explicit_variables: bool = False
    """Whether the variables that were set by option are stored with the job, for `retry`."""
    umask: int = 0o022
    limits: ProcessLimits | None = None
    """Its caller's; `None` for a job that has no caller, such as a rule's."""
    delay: float = 0
    placement: Placement = Placement()
    terminal_named: bool = False
    """Whether the user chose the terminal, by name or by sitting in it."""
    caller_pane: PaneAddress | None = None
    """Where the user sat, if the job is to notify them."""
    stdin: StdinState = "none"
    tty: bool = False
    quiet_for: float | None = None
    ancestors: list[int] = []
    """The jobs that it descends from, nearest first."""
    descendants: int = 0
    """How many jobs have been submitted from below it."""
    borrows: bool = False
    """Whether a running job waits for it, so that it may use a lent slot."""
    stored_bytes: int = 0
    not_before: int = 0
    not_before_uptime: Uptime | None = None
    failures: int = 0
    boot_id: str = ""
    """The boot in which it was last dispatched."""
    runner: str | None = None
    cancel_reason: str | None = None
    driver: str | None = None
    payload: dict[str, Any] = {}
    """Durable state of the driver, which gets it at dispatch. No secrets: it is in SQLite."""
    owner: str | None = None
    """The wave or rule that queued it, in that feature's own words."""

    def postpone_start(self, seconds: float) -> None:
        """Let the job start no sooner than `seconds` from now."""
        self.not_before = now_ms() + round(seconds * 1000) if seconds else 0
        self.not_before_uptime = get_uptime(seconds) if seconds else None


class Entry(Struct, eq=False):
    job: Job
    plan: Plan
    stored: tuple[str, int] | None = None
    """Its state and size as last committed."""
    outcome: Outcome | None = None
    """How the attempt ended. `JobHooks.attempt_ended` may change its `ending` and `reason`."""
    session: str | None = None
    """The process session that submitted it. Set only until its row is inserted."""
    bounces: int = 0
    """Runners that vanished between being given the job and starting it."""
    input_taken: int | None = 0
    """Of a streamed input; `None` if its runner does not say."""

    @property
    def ended(self) -> bool:
        return self.job.state not in UNENDED

"""Requests that hand work to coding agents."""

from typing import Annotated, Literal

from msgspec import Meta, Struct, field

from waved_protocol.messages.base import Done, Id, Request
from waved_protocol.messages.delegation_record import Access
from waved_protocol.messages.jobs import Job, JobList, JobOptions, Name

MAX_BATCH_JOBS = 1000

Dollars = Annotated[float, Meta(gt=0, le=1e9)]


class DelegationOptions[R](JobOptions[R], kw_only=True):
    """What every request that queues a delegation takes. `timeout` is 30 minutes by default."""

    model: Name | None = None
    agent_args: list[str] = []
    """Added to the agent's command line."""
    access: Access | None = None
    """By default `edit`, or the most that the calling job may pass on, if that is less."""
    allow: list[Name] = []
    """Commands that the agent may run, each given by its first words, such as `git status`."""
    may_run: list[str] = []
    """Shell text that the agent may run exactly as given, where the agent can be told so."""
    verify: str | None = None
    """Shell text that must exit 0 after the agent's turn for the job to succeed."""
    verify_retries: Annotated[int, Meta(ge=0, le=100)] = 2
    """How many times a failed verification goes back to the agent."""
    answer_only: bool = False
    """The answer is all that is wanted, so refused edits do not fail the job."""
    budget: Dollars | None = None
    """For this job together with the jobs that it submits."""
    with_jobs: list[Id] = field(default_factory=list, name="with")
    """Wait for these jobs, as `after` does, and add their answers to the prompt."""
    worktree: bool = False
    """Work in a git worktree and branch of its own."""
    shared: bool = False
    """Do not take turns with other jobs that edit the same checkout."""
    mode: Literal["stream", "scrollback"] = "stream"
    """`scrollback` implies `tty` and `quiet_for`, and takes the screen's text as the answer."""


class Delegate(DelegationOptions[Job], tag="delegate", kw_only=True):
    """Queue one task. The job's stdout is the answer, and its stderr is readable progress."""

    agent: Name | None = None
    """By default the agent of the job to `resume`, else the configured default."""
    prompt: str = ""
    resume: Id | None = None
    """Continue this job's conversation. If it has not ended, this one comes `after` it."""


class DelegateMany(DelegationOptions[JobList], tag="delegate_many", kw_only=True):
    """Queue every prompt for every agent, or nothing if any of them is refused."""

    agents: list[Name] = []
    prompts: Annotated[list[str], Meta(min_length=1)]
    """Prompts times agents may be at most 1,000."""


class AgentInfo(Struct, kw_only=True):
    name: str
    program: str
    path: str | None
    """Where the program was found; null if it is not installed."""
    install: str | None
    """The command that installs it."""
    built_in: bool
    default: bool
    access: list[Access]
    """The levels that it can honour. Empty if it runs as it is written."""
    allows_commands: bool
    resumes: bool
    reports_cost: bool
    interactive: bool
    """Whether it runs only on a terminal."""
    held_until: int | None
    """When its rate or usage limit is expected to lift."""


class AgentList(Struct):
    agents: list[AgentInfo]


class ListAgents(Request[AgentList], tag="agents", kw_only=True):
    path: str | None = None
    """The caller's `PATH`."""


class LiftLimit(Request[Done], tag="lift_limit", kw_only=True):
    """Stop holding an agent's jobs for a rate or usage limit."""

    agent: Name


class Attachment(Struct):
    argv: list[str]
    cwd: str
    set_env: dict[str, str]


class Attach(Request[Attachment], tag="attach", kw_only=True):
    """The command that opens an ended delegation's conversation for a person."""

    job: Id

"""The job record, and the requests that queue and manage jobs."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from waved_protocol.messages.base import Done, Id, Request, Seconds
from waved_protocol.messages.delegation_record import Delegation

State = Literal[
    "queued", "running", "succeeded", "failed", "timed_out", "cancelled", "skipped", "lost"
]
Origin = Literal["user", "wave", "rule"]
Position = Literal["right", "left", "up", "down"]
Stream = Literal["stdout", "stderr"]
Name = Annotated[str, Meta(min_length=1, max_length=1024)]


class Job(Struct, kw_only=True, gc=False):
    """A job. Times are Unix milliseconds, durations are seconds, and cost is in US dollars."""

    id: int
    state: State = "queued"
    exit_code: int | None = None
    signal: int | None = None
    reason: str | None = None
    """Why it did not succeed."""
    held: str | None = None
    """Why it is still queued."""
    title: str
    argv: list[str]
    cwd: str
    terminal: str
    pane: str | None = None
    """`TERMINAL:SESSION:PANE`, once it has started in one."""
    queue: str = "default"
    label: str | None = None
    key: str | None = None
    priority: int = 0
    after: list[int] = []
    parent: int | None = None
    retried_as: int | None = None
    """The job that `retry` last made from this one."""
    origin: Origin = "user"
    """A job that another job submits has the origin of that job."""
    timeout: float | None = None
    retries: int = 0
    attempt: int = 0
    keep: bool = False
    notify: bool = False
    queued_at: int
    started_at: int | None = None
    finished_at: int | None = None
    duration: float | None = None
    input_cut: bool = False
    """Whether the client that streamed its input left before the end."""
    stdout_bytes: int = 0
    stderr_bytes: int = 0
    agent: str | None = None
    cost: float | None = None
    progress: str | None = None
    delegation: Delegation | None = None


class JobOptions[R](Request[R], kw_only=True):
    """What every request that queues a job takes."""

    cwd: str | None = None
    """An absolute path; the user's home folder by default."""
    env: dict[str, str] | None = None
    """The caller's environment. Variables that name the caller's own pane or agent are dropped."""
    set_env: dict[str, str] = {}
    """Laid over `env`, as they are."""
    umask: Annotated[int, Meta(ge=0, le=0o777)] = 0o022
    on: str | None = None
    session: str | None = None
    tab: str | None = None
    target: str | None = None
    position: Position | None = None
    size: Annotated[int, Meta(ge=1, le=99)] | None = None
    timeout: Seconds | None = None
    """Awake time allowed for each attempt; 0 is no limit."""
    queue: Name = "default"
    priority: Annotated[int, Meta(ge=-(2**31), le=2**31)] = 0
    after: list[Id] = []
    retries: Annotated[int, Meta(ge=0, le=1000)] = 0
    delay: Seconds = 0
    label: Name | None = None
    key: Name | None = None
    """A repeated key returns the first job."""
    keep: bool = False
    notify: bool = False
    tty: bool = False
    """Run on a terminal that the user can type into, with one merged stream."""
    quiet_for: Seconds | None = None
    """With `tty`: end the job as succeeded once its screen has been still for this long."""


class Submit(JobOptions[Job], tag="submit", kw_only=True):
    """Queue a command. At most one of the three `stdin` fields may be given."""

    argv: Annotated[list[str], Meta(min_length=1)]
    stdin: str | None = None
    stdin_file: str | None = None
    """An absolute path, copied before the job is acknowledged."""
    stdin_stream: bool = False
    """Input follows in `stdin` requests."""


class Show(Request[Job], tag="show", kw_only=True):
    job: Id


class Wait(Request[Job], tag="wait", kw_only=True):
    """Answers when the job has ended, or with its current record after `timeout`."""

    job: Id
    timeout: Seconds | None = None
    report: bool = True
    """Whether a final record counts as reported, which takes the job out of `wait_scope`."""


class Scope(Struct):
    jobs: list[int]
    last_id: int
    """The newest job's number, for the next `wait_scope`."""


class WaitScope(Request[Scope], tag="wait_scope", kw_only=True):
    """The jobs that a `wait` with no selection covers.

    Without `last_id`: every unended job, the unreported jobs of the caller's process session, and
    their unreported descendants. With it: the later jobs that this session or `jobs` have queued.
    """

    jobs: list[Id] = []
    last_id: Id | None = None


class MarkReported(Request[Done], tag="mark_reported", kw_only=True):
    """Record that the results of ended jobs have reached the user."""

    jobs: list[Id]
    own_session: bool = False
    """Mark only the jobs of the caller's process session, and their descendants."""


class Cancel(Request[Job], tag="cancel", kw_only=True):
    """End a job and the jobs that it submitted. Answers once its processes are gone."""

    job: Id


class Retry(Request[Job], tag="retry", kw_only=True):
    """Queue a new job with the options of an ended one, and this caller's environment."""

    job: Id
    env: dict[str, str] | None = None
    set_env: dict[str, str] = {}
    """Laid over the `set_env` of the ended job."""
    delay: Seconds | None = None
    """Replaces the `delay` of the ended job."""
    key: Name | None = None


class Selection[R](Request[R], kw_only=True):
    """Jobs that match every field given."""

    jobs: list[Id] = []
    states: list[State] = []
    label: Name | None = None
    queue: Name | None = None


class JobList(Struct):
    jobs: list[Job]
    more: bool
    """Whether `limit` left older jobs out."""


class CancelMany(Request[JobList], tag="cancel_many", kw_only=True):
    """Like `cancel`, in one step: none of them starts in a slot that another leaves."""

    jobs: list[Id]


class ListJobs(Selection[JobList], tag="list", kw_only=True):
    """Oldest first. `limit` keeps that many of the newest, among ended and unended jobs each."""

    limit: Id | None = None


class Cleaned(Struct):
    removed: list[int]
    kept: dict[int, str]
    """Ended jobs that something still needs, with the reason."""


class Clean(Selection[Cleaned], tag="clean", kw_only=True):
    """Remove ended jobs and their files."""

    force: bool = False


class OutputState(Struct):
    job: Job
    attempt: int
    stdout_path: str
    stderr_path: str


class Watch(Request[OutputState], tag="watch", kw_only=True):
    """Answers once an attempt has more output than the caller has seen, or is over.

    The files are the caller's to read; one that does not exist is empty. `attempt` 0 means the
    latest. With `block` off, the answer comes at once.
    """

    job: Id
    attempt: Id = 0
    stdout_seen: Id = 0
    stderr_seen: Id = 0
    block: bool = True


class Chunk(Struct):
    data: bytes
    size: int
    """The stream's whole length so far."""
    attempt: int = 0
    """Ask for the rest of this one: the job may be retried meanwhile."""


class Output(Request[Chunk], tag="output", kw_only=True):
    """Read a job's output over the socket."""

    job: Id
    stream: Stream = "stdout"
    attempt: Id = 0
    offset: Id = 0
    limit: Annotated[int, Meta(ge=0, le=8 * 1024 * 1024)] = 8 * 1024 * 1024


class InputState(Struct):
    open: bool
    """False once the job takes no more input."""
    path: str = ""
    """The stored input. The sender may add to it, and then give its new length as `offset`."""
    limit: int = 0
    """The length that the sender must not take that file past."""


class Stdin(Request[InputState], tag="stdin", kw_only=True):
    """Add to the input of a `stdin_stream` job. `offset` makes a resend harmless.

    Without `data` or `end`, the answer waits until the job has read to near `offset`.
    """

    job: Id
    offset: Id
    data: bytes = b""
    end: bool = False


class SetQueue(Request[Done], tag="set_queue", kw_only=True):
    """Pause, resume or resize a queue. Without `queue`, `paused` applies to all of them."""

    queue: Name | None = None
    paused: bool | None = None
    slots: Annotated[int, Meta(ge=1, le=1024)] | None = None

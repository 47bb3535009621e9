"""The record of a wave, and the requests that start and manage waves."""

from typing import Annotated, Literal

from msgspec import Meta, Struct, field

from waved_protocol.messages.base import Id, Request, Seconds
from waved_protocol.messages.daemon import Diagnosis
from waved_protocol.messages.delegation import Dollars
from waved_protocol.messages.delegation_record import Access
from waved_protocol.messages.jobs import Name, Position, State

MAX_GOAL_CHARACTERS = 500_000

Ending = Literal[
    "completed",
    "out_of_iterations",
    "out_of_budget",
    "out_of_time",
    "stalled",
    "planner_failed",
    "cancelled",
]
Phase = Literal["planning", "working", "checking", "verifying", "stopping", "ended"]
TaskState = State | Literal["waiting", "applying", "conflict"]
Count = Annotated[int, Meta(ge=1, le=10_000)]
StallRounds = Annotated[int, Meta(ge=0, le=10_000)]


class WaveTask(Struct, kw_only=True):
    name: str
    iteration: int
    agent: str
    access: Access
    after: list[str] = []
    with_answers: list[str] = field(default_factory=list, name="with")
    files: list[str] = []
    state: TaskState = "waiting"
    job: int | None = None
    reason: str | None = None
    """Why it did not succeed."""
    progress: str | None = None
    """What its agent is doing, or why its job is held."""
    cost: float | None = None
    duration: float | None = None
    output: str | None = None
    """The file that holds its answer, relative to the wave's folder."""


class Wave(Struct, kw_only=True):
    """Times are Unix milliseconds, and money is in US dollars."""

    id: int
    state: Literal["running"] | Ending = "running"
    phase: Phase = "planning"
    reason: str | None = None
    """Why it did not complete."""
    goal: str
    cwd: str
    iteration: int = 0
    max_iterations: int
    completion_promise: str
    planner: str | None
    """Null while a Claude Code conversation is the planner."""
    conversation: str | None = None
    agents: list[str]
    verify: str | None = None
    job: int | None = None
    """The job of the planner or of the verify command, while there is one."""
    progress: str | None = None
    """What that job is doing, or why it is held."""
    tasks: list[WaveTask] = []
    cost: float | None = None
    budget: float | None = None
    deadline: int | None = None
    summary: str = ""
    """What the planner last said, apart from its tasks or its promise."""
    setback: str | None = None
    """Why the planner's latest answer was turned down, in a line."""
    paused: str | None = None
    """Why its conversation is not taking its turn."""
    warning: str | None = None
    """What does not work as usual, such as writing under `.claude/`."""
    base: str | None = None
    """In a git repository, a commit of the files as they were at the start."""
    started_at: int
    finished_at: int | None = None
    seq: int = 0
    """Subscribe from here for its events since it was started or last resumed."""


class WaveCaller[R](Request[R], kw_only=True):
    """Who asks, and from where. These mean what they mean for `submit`."""

    cwd: str
    env: dict[str, str] | None = None
    set_env: dict[str, str] = {}
    umask: Annotated[int, Meta(ge=0, le=0o777)] = 0o022


class WaveOptions[R](WaveCaller[R], kw_only=True):
    """Those from `access` on are passed to each task's delegation."""

    agents: list[Name] = []
    """Those that the planner may choose from; the first is the default."""
    planner: Name | None = None
    """By default the first of `agents`."""
    planner_model: Name | None = None
    conversation: Name | None = None
    """The Claude Code conversation that plans, through `wave_prompt` and `wave_answer`."""
    max_iterations: Count | None = None
    completion_promise: Name = "DONE"
    verify: str | None = None
    protect: list[Name] = []
    budget: Dollars | None = None
    max_time: Seconds | None = None
    max_parallel: Count | None = None
    max_round_tasks: Count | None = None
    max_tasks: Count | None = None
    stall_rounds: StallRounds | None = None
    """How many rounds in a row may change nothing; 0 is any number."""
    worktrees: bool = False
    clean: bool = False
    """Remove the files of the folder's earlier waves first."""
    template: str | None = None
    """An absolute path to a file that replaces the planner's prompt."""
    access: Access | None = None
    allow: list[Name] = []
    model: Name | None = None
    agent_args: list[str] = []
    timeout: Seconds | None = None
    retries: Annotated[int, Meta(ge=0, le=1000)] = 0
    shared: bool = False
    on: str | None = None
    session: str | None = None
    tab: str | None = None
    target: str | None = None
    position: Position | None = None
    size: Annotated[int, Meta(ge=1, le=99)] | None = None
    queue: Name = "default"
    priority: Annotated[int, Meta(ge=-(2**31), le=2**31)] = 0
    label: Name | None = None
    """Of its jobs; `wave-ID` by default."""
    keep: bool = False


class StartWave(WaveOptions[Wave], tag="wave_start", kw_only=True):
    goal: Annotated[str, Meta(max_length=MAX_GOAL_CHARACTERS)]
    key: Name | None = None
    """A repeated key returns the first wave."""


class PreflightWave(WaveOptions[Diagnosis], tag="wave_preflight", kw_only=True):
    """What stands in the way of a wave with these options."""


class WaveChoice[R](Request[R], kw_only=True):
    """The wave with this number, else the latest of `cwd` or of a folder above it in its
    repository."""

    wave: Id | None = None
    cwd: str | None = None


class ShowWave(WaveChoice[Wave], tag="wave_show", kw_only=True):
    pass


class WaitWave(WaveChoice[Wave], tag="wave_wait", kw_only=True):
    """Answers when the wave has ended, or with its current record after `timeout`."""

    timeout: Seconds | None = None


class CancelWave(WaveChoice[Wave], tag="wave_cancel", kw_only=True):
    """Answers once the wave's jobs have ended. An ended wave stays as it is."""


class ResumeWave(WaveCaller[Wave], tag="wave_resume", kw_only=True):
    """Give an ended wave more rounds, with this caller's environment."""

    wave: Id | None = None
    iterations: Count | None = None
    """How many more; by default as many as it first had."""
    budget: Dollars | None = None
    """How much more it may spend from now on."""
    max_time: Seconds | None = None
    note: Annotated[str, Meta(max_length=10_000)] | None = None
    """Shown to the planner beside the goal from now on."""
    conversation: Name | None = None
    key: Name | None = None


class CleanedFiles(Struct):
    removed: list[str]
    kept: dict[str, str]
    """Files that waved once wrote and has left, with the reason."""


class CleanWave(Request[CleanedFiles], tag="wave_clean", kw_only=True):
    """Remove what waves wrote under the folder's `.claude/`. Refused while one is active."""

    cwd: str


class WaveList(Struct):
    waves: list[Wave]


class ListWaves(Request[WaveList], tag="wave_list", kw_only=True):
    """The newest waves of every folder, oldest first."""

    limit: Annotated[int, Meta(ge=1, le=1000)] = 20


class WaveTurn(Struct):
    wave: Wave
    turn: int | None = None
    prompt: str | None = None
    """Null, as is `turn`, if the wave has ended or its jobs are still at work."""


class PromptWave(Request[WaveTurn], tag="wave_prompt", kw_only=True):
    """Wait until it is the conversation's turn to plan, the wave ends or `timeout` passes."""

    wave: Id
    conversation: Name
    timeout: Seconds | None = None


class AnswerWave(Request[Wave], tag="wave_answer", kw_only=True):
    """The conversation's answer to a prompt. One for a turn that has passed is ignored."""

    wave: Id
    conversation: Name
    turn: Id
    answer: str


class PauseWave(Request[Wave], tag="wave_pause", kw_only=True):
    """Put on record why the conversation takes no turn for now. `wave_prompt` undoes it."""

    wave: Id
    conversation: Name
    reason: Name

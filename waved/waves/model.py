"""A wave as the daemon stores it: the public record, its terms, and the loop's memory."""

from typing import Literal

from msgspec import Struct

from waved.waves.excerpts import LONG, ROUND, SHORT, excerpt, fair_share
from waved_protocol.messages.delegation_record import Access
from waved_protocol.messages.jobs import State
from waved_protocol.messages.waves import Ending, Wave, WaveTask

IN_FLIGHT = ("queued", "applying")


class Terms(Struct, kw_only=True):
    """What the user asked for, with every default filled in."""

    max_iterations: int
    max_parallel: int
    max_round_tasks: int
    max_tasks: int
    stall_rounds: int
    max_time: float | None = None
    access: Access = "edit"
    protect: list[str] = []
    worktrees: bool = False
    note: str | None = None


class Detail(Struct, kw_only=True, omit_defaults=True):
    """The private side of a task. Its texts are dropped or cut once they have served."""

    prompt: str = ""
    answer: str = ""
    reserved: float = 0
    """Its share of the budget while it runs."""


class Outcome(Struct, kw_only=True):
    """How a job ended."""

    state: State
    text: str = ""
    """An agent's answer, or what the verify command printed."""
    reason: str | None = None
    cost: float | None = None
    duration: float | None = None
    output: str | None = None
    """The file that a task's answer was written to."""


class Setback(Struct):
    """Why the planner's last answer came to nothing."""

    kind: Literal["malformed", "protected", "verify"]
    summary: str
    evidence: str = ""


class Memory(Struct, kw_only=True):
    turn: int = 0
    """Counts the prompts, so that a conversation's answer is taken once."""
    answer: str | None = None
    """The conversation's, until it has been weighed."""
    setbacks: list[Setback] = []
    repairing: bool = False
    planner_failures: int = 0
    task_limit: int = 0
    fingerprint: str = ""
    """Of the folder's files, when they were last looked at."""
    findings: list[int] = []
    """Checksums of recent answers, to tell a new one from a repeat."""
    news: bool = True
    """Whether the wave has got anywhere since `idle_rounds` was last brought up to date."""
    idle_rounds: int = 0
    ending: Ending | None = None
    """Decided, and announced once the wave's jobs are gone."""


class WaveState(Struct, kw_only=True):
    wave: Wave
    terms: Terms
    memory: Memory
    details: list[Detail] = []
    """One for each of `wave.tasks`."""

    def round(self) -> list[tuple[int, WaveTask]]:
        """The tasks of this iteration, with their places."""
        iteration = self.wave.iteration
        return [pair for pair in enumerate(self.wave.tasks) if pair[1].iteration == iteration]

    def keep_answer(self, place: int, text: str) -> None:
        """Only as much as a prompt can show, since the whole state is stored at every step."""
        self.details[place].answer = excerpt(text, LONG)
        details = [self.details[other] for other, _ in self.round()]
        share = max(fair_share([len(detail.answer) for detail in details], ROUND), SHORT)
        for detail in details:
            detail.answer = excerpt(detail.answer, share)

    def latest(self, name: str) -> WaveTask:
        return next(task for task in reversed(self.wave.tasks) if task.name == name)

    @property
    def room(self) -> int:
        """How many tasks the next plan may have."""
        return min(self.terms.max_round_tasks, self.memory.task_limit - len(self.wave.tasks))

    @property
    def money_left(self) -> float | None:
        budget = self.wave.budget
        return None if budget is None else round(budget - (self.wave.cost or 0), 6)

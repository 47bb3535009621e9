"""The part of a job's record that only a delegation has."""

from typing import Literal

from msgspec import Struct

from waved_protocol.messages.worktree_record import Worktree

Access = Literal["read", "edit", "full"]
ACCESS_LEVELS: tuple[Access, ...] = ("read", "edit", "full")
"""From the least to the most."""


class Tokens(Struct, frozen=True, gc=False):
    input: int = 0
    """All input, cached or not."""
    cached: int = 0
    output: int = 0


class Refusal(Struct, frozen=True, gc=False):
    """A tool call that the agent's own checks turned down."""

    tool: str
    detail: str
    mend: str
    """The option of `wavectl delegate` that would have allowed it."""


class Verification(Struct, kw_only=True, gc=False):
    command: str
    passed: bool | None = None
    """Null until it has run."""
    runs: int = 0
    exit_code: int | None = None
    output: str = ""
    """The end of what its last run printed, if that failed."""


class Delegation(Struct, kw_only=True, gc=False):
    """Tokens, like the job's `cost`, count this job alone and never a conversation twice."""

    access: Access = "edit"
    access_enforced: bool = True
    """False for an agent from the configuration that declares no access flags."""
    model: str | None = None
    budget: float | None = None
    """Its own, or what was left of an ancestor's if that is less."""
    answer: str | None = None
    answer_cut: bool = False
    """Whether `answer` is only the beginning. The job's stdout always holds all of it."""
    heuristic: bool = False
    """Whether the answer is a screen's text, taken when the screen had gone still."""
    conversation: str | None = None
    resumes: int | None = None
    """The job whose conversation this one continues."""
    tokens: Tokens | None = None
    refusals: list[Refusal] = []
    verification: Verification | None = None
    raw_path: str | None = None
    """The agent's own output in the latest attempt, as it came."""
    worktree: Worktree | None = None

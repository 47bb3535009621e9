"""Requests that look at the work of worktree jobs and bring it back."""

from typing import Annotated

from msgspec import Meta, Struct

from waved_protocol.messages.base import Id, Request
from waved_protocol.messages.jobs import Job, Selection
from waved_protocol.messages.worktree_record import ApplyOutcome, FileChange

ByteLimit = Annotated[int, Meta(ge=0, le=8 * 1024 * 1024)]


class Changes(Struct, kw_only=True):
    job: int
    branch: str
    repository: str
    """`git diff BASE HEAD` in this folder gives the whole patch."""
    base: str
    head: str
    files: list[FileChange]
    patch: str
    patch_cut: bool


class Diff(Request[Changes], tag="diff", kw_only=True):
    """What a worktree job changed, or has changed so far."""

    job: Id
    patch_limit: ByteLimit = 1024 * 1024
    env: dict[str, str] | None = None
    """The caller's environment, in which git runs."""


class Applied(Struct, kw_only=True):
    job: int
    outcome: ApplyOutcome
    """After `conflict` nothing has changed; after `marked` some files hold conflict markers."""
    branch: str
    into: str
    files: list[FileChange]
    conflicts: list[str]
    left: list[str]
    """Submodules and inner repositories whose changes stay in the worktree."""
    message: str
    withheld: list[str] = []
    """Paths whose changes were left out, because they would destroy uncommitted content."""
    backup: str | None = None
    """The directory that holds the overwritten and deleted files as they were."""


class Apply(Request[Applied], tag="apply", kw_only=True):
    """Merge an ended job's work into a checkout's files. Safe to repeat."""

    job: Id
    into: str | None = None
    """A folder in a checkout of the same repository; by default the one that the job came from."""
    markers: bool = False
    """Apply in spite of conflicts, and mark them in the files."""
    again: bool = False
    """Apply work that was applied before."""
    discard_local: bool = False
    """Also apply changes that delete or revert content which exists only in the checkout."""
    env: dict[str, str] | None = None
    umask: Annotated[int, Meta(ge=0, le=0o777)] = 0o022


class Reviewed(Struct, kw_only=True):
    job: Job
    answer: str
    answer_cut: bool
    files: list[FileChange] = []
    problem: str | None = None
    """Why its changes could not be read."""


class Batch(Struct, kw_only=True):
    jobs: list[Reviewed]
    cost: float | None
    """The sum over the jobs that report one."""
    more: bool
    """Whether `limit` left older jobs out."""


class Review(Selection[Batch], tag="review", kw_only=True):
    """Answers, diffstats, verification and cost together. With no selection, every delegation."""

    limit: Annotated[int, Meta(ge=1, le=10_000)] = 200
    answer_limit: ByteLimit = 4096
    env: dict[str, str] | None = None

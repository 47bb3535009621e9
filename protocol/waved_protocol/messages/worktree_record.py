"""The part of a job's record that only a job in its own git worktree has."""

from typing import Literal

from msgspec import Struct

ChangeKind = Literal["added", "deleted", "modified", "renamed"]
ApplyOutcome = Literal["applied", "already_applied", "unchanged", "conflict", "marked", "partial"]


class FileChange(Struct, kw_only=True):
    path: str
    kind: ChangeKind
    old_path: str | None = None
    insertions: int | None = None
    """Null for a binary file, as is `deletions`."""
    deletions: int | None = None


class Worktree(Struct, kw_only=True):
    branch: str
    path: str
    source: str
    """The checkout that it was taken from, and that `apply` changes."""
    repository: str | None = None
    """The git folder that holds its branch."""
    base: str | None = None
    """The commit that the work started from, once it has started."""
    head: str | None = None
    """The commit that holds the work."""
    files: int = 0
    insertions: int = 0
    deletions: int = 0
    applied: bool = False

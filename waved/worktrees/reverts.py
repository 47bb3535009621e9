"""Finds where an agent's git commands undid the snapshot that its job started from."""

from msgspec import Struct

from waved.worktrees.changes import Version, parse_differences
from waved.worktrees.work import REVERT_PREFIX, Work

_RESET_SUFFIX = "-reset"


class Reverts(Struct, frozen=True):
    is_reset: bool
    """Whether the history left the snapshot, which undoes it for every path."""
    versions: set[tuple[str, Version]]
    """Each version that a path had in one of the agent's commits, or in its index."""

    def is_reverted(self, path: str, committed: Version) -> bool:
        return self.is_reset or (path, committed) in self.versions


def find_reverts(work: Work, head: str) -> Reverts:
    refs = work.refs()
    recorded = {key: commit for key, commit in refs.items() if key.startswith(REVERT_PREFIX)}
    commits = work.repository.run("rev-list", head, *recorded.values(), f"^{refs['base']}", "--")
    options = ("--stdin", "--no-commit-id", "--diff-merges=first-parent", "-r", "-z")
    changes = parse_differences(work.repository.run("diff-tree", *options, feed=commits))
    return Reverts(
        _is_reset(work, head) or any(key.endswith(_RESET_SUFFIX) for key in recorded),
        {(change.path, change.new) for change in changes},
    )


def list_revert_refs(work: Work, head: str) -> dict[str, str | None]:
    """The refs that tell of `work`'s reverts in another worktree that `head` is merged into."""
    refs = work.refs().items()
    reverts: dict[str, str | None] = {
        k: commit for k, commit in refs if k.startswith(REVERT_PREFIX)
    }
    if _is_reset(work, head):
        reverts[f"{REVERT_PREFIX}{work.name}{_RESET_SUFFIX}"] = head
    return reverts


def _is_reset(work: Work, head: str) -> bool:
    """The agent's own history is the first parents of `head`."""
    base = work.refs()["base"]
    history = work.repository.line("rev-list", "--first-parent", head, "--not", f"{base}^@", "--")
    return base not in history.split()

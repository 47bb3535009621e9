"""Words for the work of a worktree job."""

from waved_protocol.text import printable

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_MARKS = {"added": "A", "deleted": "D", "modified": "M", "renamed": "R"}


def worktree_of(job: dict[str, Any]) -> dict[str, Any] | None:
    return (job.get("delegation") or {}).get("worktree")


def totals(worktree: dict[str, Any]) -> str:
    count = worktree["files"]
    return f"{count} file{'s' * (count != 1)}, +{worktree['insertions']} -{worktree['deletions']}"


def summary(job: dict[str, Any]) -> str:
    """What a job changed and how to get it; empty for a job that has no worktree."""
    worktree = worktree_of(job)
    if not worktree:
        return ""
    if not worktree["head"]:
        # The work of a job that was cut short is committed only after it has ended.
        cut_short = worktree["repository"] and job["state"] in ("timed_out", "cancelled", "lost")
        return f"left its work in its worktree; see `wavectl diff {job['id']}`" if cut_short else ""
    if not worktree["files"]:
        return "changed nothing in its worktree"
    changed = f"changed {totals(worktree)}, on the branch {worktree['branch']}"
    if worktree["applied"]:
        return f"{changed}; applied"
    return f"{changed}; see `wavectl diff {job['id']}`, then `wavectl apply {job['id']}`"


def file_line(change: dict[str, Any]) -> str:
    path = " -> ".join(printable(name) for name in (change["old_path"], change["path"]) if name)
    binary = change["insertions"] is None
    size = "binary" if binary else f"+{change['insertions']} -{change['deletions']}"
    return f"{_MARKS[change['kind']]} {path} ({size})"

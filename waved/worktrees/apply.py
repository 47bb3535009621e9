"""Brings a worktree's work into a checkout as uncommitted changes, leaving its index alone."""

import fcntl
import os

from msgspec import Struct
from msgspec.structs import replace

from waved.worktrees import files, snapshot
from waved.worktrees.backups import save_backup
from waved.worktrees.baselines import load_baselines, save_baselines
from waved.worktrees.blobs import BlobStore
from waved.worktrees.changes import Difference, differences, diffstat
from waved.worktrees.git import Checkout, locked
from waved.worktrees.local_content import LocalContentGuard, list_uncommitted
from waved.worktrees.merge import Merge, merge, reveal, with_versions
from waved.worktrees.reverts import find_reverts, list_revert_refs
from waved.worktrees.work import REFS, Work
from waved_protocol.messages.worktree_record import ApplyOutcome, FileChange


class Result(Struct, frozen=True):
    outcome: ApplyOutcome
    files: list[FileChange] = []
    conflicts: list[str] = []
    obstructed: bool = False
    """Whether the conflicts are ignored files that stand in the way, which no marker can settle."""
    withheld: list[str] = []
    backup: str | None = None
    replaced_uncommitted: bool = False
    """Whether the backup holds content that no commit has."""


class ApplyOptions(Struct, frozen=True, kw_only=True):
    again: bool = False
    markers: bool = False
    discard_local: bool = False
    backup_directory: str | None = None


def is_applied(work: Work, head: str) -> bool:
    applied = work.refs().get("applied")
    return applied is not None and work.repository.contains(applied, head)


def _merge_base(work: Work, head: str) -> str:
    """The commit whose files are the part of the work up to `head` that has been applied."""
    refs = work.refs()
    if "withheld" in refs and work.repository.contains(head, f"{refs['withheld']}^"):
        return refs["withheld"]
    return refs.get("applied") or refs["base"]


def _read_files(private: Checkout, base: str, head: str, journal: str | None) -> tuple[str, str]:
    """The tree of the checkout's files, and that tree without `journal`, an apply cut short."""
    reveal(private, [change.path for change in differences(private, base, head)])
    current = private.line("write-tree")
    undone = {}
    if journal:
        # Merging a change into a file that already has it could repeat it or conflict with it.
        pending = {change.path for change in differences(private, current, journal)}
        planned = differences(private, f"{journal}^", journal)
        undone = {change.path: change.old for change in planned if change.path not in pending}
    return current, with_versions(private, current, undone)


def _merge_safely(
    guard: LocalContentGuard, base: str, ours: str, head: str
) -> tuple[Merge, str, list[str]]:
    """The merge without destructive changes, `head` without them, and the paths they affect."""
    checkout = guard.checkout
    complete = merge(checkout, base, ours, head)
    if not (safe_versions := guard.find_safe_versions(base, head)):
        return complete, head, []
    safe_tree = with_versions(checkout, head, safe_versions)
    safe = merge(checkout, base, ours, safe_tree)
    differing = {change.path for change in differences(checkout, safe.tree, complete.tree)}
    return safe, safe_tree, sorted(differing.union(complete.conflicts).difference(safe.conflicts))


def _bring(work: Work, base: str, head: str, target: Checkout, options: ApplyOptions) -> Result:
    files.discard_stage(target)
    with snapshot.staged(target) as private, BlobStore(private) as blobs:
        current, ours = _read_files(private, base, head, work.refs().get("applying"))
        uncommitted = list_uncommitted(private, ours)
        baselines = load_baselines(private, blobs, uncommitted)
        if options.discard_local or not uncommitted:
            merged, safe_tree, withheld = merge(private, base, ours, head), head, list[str]()
        else:
            reverts = find_reverts(work, head)
            guard = LocalContentGuard(private, blobs, uncommitted, baselines, reverts)
            merged, safe_tree, withheld = _merge_safely(guard, base, ours, head)
        changes = _list_file_changes(private, current, merged.tree)
        if merged.conflicts and not options.markers:
            return Result("conflict", conflicts=merged.conflicts)
        if obstacles := files.obstacles(target, changes):
            return Result("conflict", conflicts=obstacles, obstructed=True)
        replaced = [change.path for change in changes if change.old.exists]
        backup = options.backup_directory
        if backup and not save_backup(target, replaced, uncommitted, backup):
            backup = None
        found = target.commit(f"{ours}^{{tree}}", [], "Before an apply")
        work.set_refs({"applying": target.commit(merged.tree, [found], "After an apply")})
        files.write(private, merged.tree, changes)
        applied = changes if ours == current else _list_file_changes(private, ours, merged.tree)
        save_baselines(private, blobs, uncommitted, baselines, applied)
    if withheld:
        applied_part = target.commit(safe_tree, [head], "The applied part")
        refs = {"applying": None, "withheld": applied_part}
        work.set_refs(refs | ({"unresolved": head} if merged.conflicts else {}))
    changed = diffstat(target, ours, merged.tree)
    outcome: ApplyOutcome = "applied" if changed else "already_applied"
    return Result(
        "marked" if merged.conflicts else "partial" if withheld else outcome,
        changed,
        merged.conflicts,
        withheld=withheld,
        backup=backup,
        replaced_uncommitted=any(path in uncommitted for path in replaced),
    )


def _list_file_changes(checkout: Checkout, old: str, new: str) -> list[Difference]:
    return [change for change in differences(checkout, old, new) if not change.is_submodule]


def apply(work: Work, head: str, target: Checkout, options: ApplyOptions) -> Result:
    """Apply the work up to `head`. After a crash at any point, applying again finishes it."""
    with locked(target.root) as lock:
        if not options.again and is_applied(work, head):
            return Result("already_applied")
        base = work.refs()["base"] if options.again else _merge_base(work, head)
        if target.same_files(base, head):
            return Result("unchanged")
        result = _bring(work, base, head, replace(target, locks=(lock,)), options)
        if result.outcome != "conflict" and not result.withheld:
            _mark_applied(work, head, unresolved=result.outcome == "marked")
        return result


def _mark_applied(work: Work, head: str, unresolved: bool) -> None:
    """Record it for this work, and for those that it carries or that carry it."""
    repository = work.repository
    refs: dict[str, str | None] = {work.ref("applying"): None}
    if _merge_base(work, head) == work.refs().get("withheld"):
        refs[work.ref("withheld")] = None
    if not is_applied(work, head):
        refs[work.ref("applied")] = head
    if unresolved:
        refs[work.ref("unresolved")] = head
    pattern = f"{REFS}/*/carried/*"
    listed = repository.line("for-each-ref", "--format=%(refname) %(objectname) %(parent)", pattern)
    for line in listed.splitlines():
        ref, commit, before, carried_head = line.split()
        *_, carrier, _, carried = ref.split("/")
        if carrier == work.name:
            other = work.sibling(carried)
            if "base" in other.refs() and not is_applied(other, carried_head):
                refs[other.ref("applied")] = carried_head
        elif carried == work.name and repository.contains(head, carried_head):
            other = work.sibling(carrier)
            if _merge_base(other, commit) == before:
                refs[other.ref("applied")] = commit
    repository.update_refs(refs)


def carry(work: Work, other: Work, head: str, message: str) -> list[str]:
    """Start `work` with the unapplied work of `other` in it, or else return the conflicts."""
    base = _merge_base(other, head)
    if work.folder.contains("HEAD", head) or work.folder.same_files(base, head):
        return []
    result = _bring(work, base, head, work.folder, ApplyOptions(discard_local=True))
    if not result.conflicts:
        commit = work.commit(message, merged=head)
        refs = {f"carried/{other.name}": commit, "applying": None}
        work.set_refs(refs | list_revert_refs(other, head))
    return result.conflicts


def is_safe_elsewhere(work: Work, head: str, source: Checkout) -> bool:
    """Whether the work would survive its branch: applied, merged by hand, or no change at all."""
    repository, base = work.repository, _merge_base(work, head)
    if is_applied(work, head) or repository.same_files(base, head):
        return True
    holders = repository.line(
        *("for-each-ref", "--format=%(refname)", "--contains", head),
        *("refs/heads", "refs/remotes", "refs/tags"),
    )
    if any(not ref.startswith("refs/heads/waved/") for ref in holders.splitlines()):
        return True
    if not os.path.exists(source.path(".git")):
        return False
    with locked(source.root, fcntl.LOCK_SH), snapshot.staged(source) as private:
        current, _ = _read_files(private, base, head, None)
        merged = merge(private, base, current, head)
    return not merged.conflicts and merged.tree == current

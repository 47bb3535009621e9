"""Takes out of a job's work whatever would destroy content that only the user's checkout has.

A job starts from a snapshot of the uncommitted files. If its agent undoes that snapshot, as
`git reset --hard main` does, its work includes the removal of everything in it.
"""

import re
from collections import Counter
from collections.abc import Mapping

from msgspec import Struct

from waved.worktrees.baselines import Baseline
from waved.worktrees.blobs import BlobStore
from waved.worktrees.changes import Difference, Version, differences, diffstat
from waved.worktrees.git import Checkout
from waved.worktrees.reverts import Reverts

_WORD_CHARACTER = re.compile(rb"[\w\x80-\xff]")


def list_uncommitted(checkout: Checkout, tree: str) -> dict[str, Difference]:
    """By path, how `tree`, which holds the checkout's files, differs from HEAD."""
    head = checkout.resolve("HEAD") or checkout.line("mktree")
    return {change.path: change for change in differences(checkout, head, tree)}


class LocalContentGuard(Struct, frozen=True):
    checkout: Checkout
    blobs: BlobStore
    uncommitted: Mapping[str, Difference]
    baselines: Mapping[str, Baseline]
    reverts: Reverts

    def find_safe_versions(self, base: str, head: str) -> dict[str, Version]:
        """For each path where the work from `base` to `head` is destructive, a harmless version."""
        changes = {change.path: change for change in differences(self.checkout, base, head)}
        safe_versions = {
            path: version
            for path, change in changes.items()
            if path in self.uncommitted
            and not change.is_submodule
            and (version := self._find_safe_version(change)) != change.new
        }
        if any(not changes[path].new.exists for path in safe_versions):
            for rename in diffstat(self.checkout, base, head):
                path = rename.old_path
                if path in safe_versions and self.uncommitted[path].old.exists:
                    moved = Difference(path, changes[path].old, changes[rename.path].new)
                    if self._find_safe_version(moved) == moved.new:
                        del safe_versions[path]
        return safe_versions

    def _find_safe_version(self, change: Difference) -> Version:
        local, baseline = self.uncommitted[change.path], self.baselines.get(change.path)
        if baseline and baseline.version == local.new:
            return change.new
        version = self._keep_local_content(change, local.old)
        if baseline and version != change.new:
            return self._keep_local_content(change, baseline.version)
        return version

    def _keep_local_content(self, change: Difference, origin: Version) -> Version:
        """The job's version, with what it lost of the user's changes to `origin`."""
        started, result = change.old, change.new
        if started == origin:
            return result
        if result == origin or not result.exists:
            return started
        local = self.uncommitted[change.path]
        is_reverted = self.reverts.is_reverted(change.path, local.old)
        if not (started.is_regular_file and result.is_regular_file):
            return started if is_reverted else result
        if result.mode == origin.mode:
            result = Version(started.mode, result.object_id)
        # A file that is gone may have been renamed, and the merge follows it there.
        current = local.new if local.new.is_regular_file else started
        lines = self._compare_lines(origin, started, result, current)
        if is_reverted and not lines.are_most_additions_kept:
            return self.blobs.merge_versions(origin, started, result) or started
        # A job that keeps most of the user's changes has seen them, and edits them on purpose.
        if not lines.undone or not (is_reverted or lines.are_most_changes_undone):
            return result
        if merged := self.blobs.merge_versions(origin, started, result):
            return merged
        # The job has changed lines that the user changed: is anything else back at `origin`?
        merged = self.blobs.merge_versions(origin, started, result, prefer_theirs=True)
        return started if lines.are_removals_restored or merged not in (None, result) else result

    def _compare_lines(self, *versions: Version) -> _LocalLines:
        # Without indentation, so that lines which the job has moved into a block count as kept.
        origin, started, result, current = (
            Counter(map(bytes.strip, self.blobs.read_content(version).splitlines()))
            for version in versions
        )
        added, removed = (started & current) - origin, origin - (started | current)
        return _LocalLines(added, removed, added - (result - origin), removed & (result - started))


class _LocalLines(Struct, frozen=True):
    """The lines that the user added and removed, and those of each that the job has undone."""

    added: Counter[bytes]
    removed: Counter[bytes]
    lost: Counter[bytes]
    restored: Counter[bytes]

    @property
    def undone(self) -> Counter[bytes]:
        return self.lost + self.restored

    @property
    def are_most_additions_kept(self) -> bool:
        return 2 * _count_worded(self.lost) < _count_worded(self.added)

    @property
    def are_most_changes_undone(self) -> bool:
        changed = self.added + self.removed
        return self.undone == changed or 2 * _count_worded(self.undone) > _count_worded(changed)

    @property
    def are_removals_restored(self) -> bool:
        return bool(self.removed) and self.restored == self.removed


def _count_worded(lines: Counter[bytes]) -> int:
    """Blank lines and lone brackets recur by chance, so they say nothing about a file's origin."""
    return sum(count for line, count in lines.items() if _WORD_CHARACTER.search(line))

"""Three-way merges of trees, worked out before any file is touched."""

import os
from collections.abc import Mapping

from msgspec import Struct

from waved.worktrees import snapshot
from waved.worktrees.changes import Version, differences
from waved.worktrees.git import Checkout, GitError, join_nul

MINIMUM_GIT = (2, 38)


class Merge(Struct, frozen=True):
    tree: str
    """Holds conflict markers if there are `conflicts`."""
    conflicts: list[str]


def require_merge_support(checkout: Checkout) -> None:
    version = checkout.line("version").split()[2]
    if tuple(map(int, version.split(".")[:2])) < MINIMUM_GIT:
        raise GitError(f"worktree jobs need git 2.38 or newer, and this is {version}")


def with_versions(checkout: Checkout, tree: str, versions: Mapping[str, Version]) -> str:
    """`tree` with some paths replaced."""
    if not versions:
        return tree
    with snapshot.private_index(checkout) as private:
        private.run("read-tree", tree)
        entries = (f"{it.mode} {it.object_id}\t{path}" for path, it in versions.items())
        private.run("update-index", "-z", "--index-info", feed=join_nul(entries))
        return private.line("write-tree")


def reveal(private: Checkout, paths: list[str]) -> None:
    """Stage those of `paths` that exist, even if they are ignored or marked as unchanged.

    Edits that git has been told to overlook are the user's all the same, and must be merged.
    """
    present = join_nul(path for path in paths if _is_file(private.path(path)))
    if present:
        for option in ("--add", "--no-assume-unchanged", "--no-skip-worktree", "--add"):
            private.run("update-index", "--replace", option, "-z", "--stdin", feed=present)


def _is_file(path: str) -> bool:
    folder = os.path.dirname(path)
    return os.path.realpath(folder) == folder and (os.path.islink(path) or os.path.isfile(path))


def merge(checkout: Checkout, base: str, ours: str, theirs: str) -> Merge:
    """What `theirs` changed since `base`, on top of `ours`. Submodules stay as in `ours`."""
    moved = {it.path: it.old for it in differences(checkout, base, theirs) if it.is_submodule}
    sides = [
        checkout.commit(f"{side}^{{tree}}", [base], "Side of a merge")
        for side in (ours, with_versions(checkout, theirs, moved))
    ]
    options = ("--write-tree", "--name-only", "--no-messages", "-z")
    with checkout.start("merge-tree", *options, *sides) as process:
        output, errors = process.communicate()
    if not output:
        raise GitError(f"git merge-tree failed in {checkout.root}: {os.fsdecode(errors).strip()}")
    tree, *conflicts = filter(None, os.fsdecode(output).split("\0"))
    # Git sets one side of a clash between a file and a folder aside, under the side's id.
    for side in sides:
        conflicts = [path.removesuffix(f"~{side}") for path in conflicts]
    if process.returncode and not conflicts:
        conflicts = [it.path for it in differences(checkout, base, theirs)]
    return Merge(tree, sorted(set(conflicts)))

"""Changes a checkout's files from one tree to another: all of them, or none.

New versions are written beside the checkout's files and renamed into place, so that whenever
the process dies, each file is whole, in its old version or its new one.
"""

import os
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from waved.worktrees import snapshot
from waved.worktrees.changes import Difference
from waved.worktrees.git import Checkout, GitError, join_nul, split_nul

STAGE = ".waved-apply"


def obstacles(checkout: Checkout, changes: list[Difference]) -> list[str]:
    """Files that git does not know of, where `changes` needs to put something."""
    deleted = {change.path for change in changes if not change.new.exists}
    found = {
        path
        for change in changes
        if not change.old.exists
        for path in _occupants(checkout, change.path)
    }
    return sorted(found - deleted)


def _occupants(checkout: Checkout, path: str) -> Iterator[str]:
    parts = path.split("/")
    for depth in range(1, len(parts) + 1):
        prefix = "/".join(parts[:depth])
        if not is_folder(checkout.path(prefix)):
            if os.path.lexists(checkout.path(prefix)):
                yield prefix
            return
    for name in os.listdir(checkout.path(path)):
        yield from _occupants(checkout, f"{path}/{name}")


def is_folder(path: str) -> bool:
    """Not a link to one, which git takes for a file."""
    return os.path.isdir(path) and not os.path.islink(path)


def discard_stage(checkout: Checkout) -> None:
    shutil.rmtree(checkout.path(STAGE), ignore_errors=True)


@contextmanager
def _stage(checkout: Checkout, tree: str, paths: list[str]) -> Iterator[str]:
    stage = checkout.path(STAGE)
    os.mkdir(stage)
    try:
        with open(os.path.join(stage, ".gitignore"), "w") as ignore:
            ignore.write("*\n")
        with snapshot.private_index(checkout) as private:
            private.run("read-tree", tree)
            options = (f"--prefix={STAGE}/new/", "--ignore-skip-worktree-bits", "-z", "--stdin")
            private.run("checkout-index", *options, feed=join_nul(paths))
        yield stage
    finally:
        discard_stage(checkout)


def write(private: Checkout, tree: str, changes: list[Difference]) -> None:
    """Make `changes`, which lead to `tree` from the files that the index of `private` lists."""
    written = [change for change in changes if change.new.exists]
    deleted = [change for change in changes if not change.new.exists]
    try:
        with _stage(private, tree, [it.path for it in written]) as stage, ExitStack() as undo:
            _refuse_late_edits(private, changes)
            for number, change in enumerate(deleted):
                _delete(private, change.path, os.path.join(stage, f"deleted-{number}"), undo)
            for number, change in enumerate(written):
                new = os.path.join(stage, "new", change.path)
                _put(private, change, new, os.path.join(stage, f"replaced-{number}"), undo)
            undo.pop_all()
    except OSError as error:
        where = error.filename2 or error.filename or private.root
        raise GitError(f"nothing was changed: cannot write {where}: {error.strerror}") from None
    for change in deleted:
        with suppress(OSError):
            os.removedirs(os.path.dirname(private.path(change.path)))


def _refuse_late_edits(private: Checkout, changes: list[Difference]) -> None:
    edited = split_nul(private.run("diff-files", "-z", "--name-only", "--ignore-submodules"))
    if late := {change.path for change in changes}.intersection(edited):
        raise GitError(f"nothing was changed: {min(late)} was edited meanwhile; apply again")


def _delete(checkout: Checkout, path: str, backup: str, undo: ExitStack) -> None:
    # A sparse checkout lists files that it does not have.
    with suppress(FileNotFoundError):
        os.rename(checkout.path(path), backup)
        undo.callback(os.rename, backup, checkout.path(path))


def _put(checkout: Checkout, change: Difference, new: str, backup: str, undo: ExitStack) -> None:
    target = checkout.path(change.path)
    _make_folder(os.path.dirname(target), checkout.umask, undo)
    if is_folder(target):
        os.rename(target, backup)
        undo.callback(os.rename, backup, target)
    if not os.path.lexists(target):
        os.rename(new, target)
        undo.callback(os.unlink, target)
        return
    shutil.copy2(target, backup, follow_symlinks=False)
    if not os.path.islink(target) and not os.path.islink(new):
        os.chmod(new, _permissions(os.stat(target).st_mode, change))
    os.replace(new, target)
    undo.callback(os.replace, backup, target)


def _permissions(current: int, change: Difference) -> int:
    """A private file stays private; only the executable bit is git's to change."""
    if change.old.mode == change.new.mode:
        return current
    return current | (current & 0o444) >> 2 if change.new.mode == "100755" else current & ~0o111


def _make_folder(folder: str, umask: int, undo: ExitStack) -> None:
    if not os.path.isdir(folder):
        _make_folder(os.path.dirname(folder), umask, undo)
        os.mkdir(folder)
        undo.callback(os.rmdir, folder)
        os.chmod(folder, 0o777 & ~umask)

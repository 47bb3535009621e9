"""Records a checkout as it stands, touching neither its index nor its files."""

import fcntl
import glob
import os
import shutil
import stat
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from msgspec.structs import replace

from waved.worktrees.git import Checkout, GitError, locked, split_nul

# Not `waved-index-`, which older runners use without a lock.
_SCRATCH = "waved-git-index-"


@contextmanager
def private_index(checkout: Checkout, copied: bool = False) -> Iterator[Checkout]:
    """The checkout with an index of its own, which starts empty or as a copy of the real one."""
    with ExitStack() as stack:
        try:
            _remove_abandoned_folders()
            index = os.path.join(_scratch_folder(stack), "index")
            if copied:
                _copy_index(checkout.git_path("index"), index)
        except OSError as error:
            raise GitError(f"cannot make a temporary index for {checkout.root}: {error}") from None
        yield replace(checkout, index=index)


def _scratch_folder(stack: ExitStack) -> str:
    """A temporary folder that is locked for as long as it is in use."""
    while True:
        folder = tempfile.mkdtemp(prefix=_SCRATCH)
        stack.callback(shutil.rmtree, folder, ignore_errors=True)
        # Until it is locked, another process may take it for an abandoned one.
        with suppress(FileNotFoundError):
            stack.enter_context(locked(folder))
            if os.path.isdir(folder):
                return folder


def _remove_abandoned_folders() -> None:
    """Those of jobs that were cancelled and of daemons that were killed."""
    parent = tempfile.gettempdir()
    for name in glob.glob(f"{_SCRATCH}*", root_dir=parent):
        folder = os.path.join(parent, name)
        with suppress(OSError):
            status = os.lstat(folder)
            if stat.S_ISDIR(status.st_mode) and status.st_uid == os.getuid():
                with locked(folder, fcntl.LOCK_EX | fcntl.LOCK_NB):
                    shutil.rmtree(folder)


def _copy_index(path: str, to: str) -> None:
    """A copy spares hashing unchanged files. Git needs its time to tell which those are."""
    with suppress(FileNotFoundError), open(path, "rb") as original:
        with open(to, "wb") as copy:
            shutil.copyfileobj(original, copy)
        written = os.fstat(original.fileno()).st_mtime_ns
        os.utime(to, ns=(written, written))


@contextmanager
def staged(checkout: Checkout) -> Iterator[Checkout]:
    """The checkout with a private index that holds every file that git does not ignore."""
    with private_index(checkout, copied=True) as private:
        try:
            private.run("add", "--all", "--sparse")
        except GitError:
            # Git cannot record a repository inside this one that has no commit yet.
            inner = [f":(exclude,literal){path}" for path in untracked_repositories(private)]
            private.run("add", "--all", "--sparse", "--", ".", *inner)
        yield private


def untracked_repositories(checkout: Checkout) -> list[str]:
    others = split_nul(checkout.run("ls-files", "-z", "--others", "--exclude-standard"))
    return [path[:-1] for path in others if path.endswith("/")]


def tree(checkout: Checkout) -> str:
    """The id of a tree of the files as they are now. Equal ids mean that nothing changed."""
    with locked(checkout.root, fcntl.LOCK_SH), staged(checkout) as private:
        return private.line("write-tree")


def commit(checkout: Checkout) -> str:
    """HEAD if the checkout is clean, else a commit on top of it that no ref names."""
    files = tree(checkout)
    head = checkout.resolve("HEAD")
    if head and checkout.same_files(files, head):
        return head
    return checkout.commit(files, [head] if head else [], "Snapshot of uncommitted changes")

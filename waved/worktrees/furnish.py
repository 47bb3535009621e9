"""Gives a new worktree what a checkout alone lacks: submodules, ignored files and setup."""

import os
import shutil
import subprocess
import sys

from waved.worktrees.changes import SUBMODULE
from waved.worktrees.git import Checkout, join_nul, split_nul
from waved.worktrees.work import COPIED_LIST
from waved_protocol.errors import WavedError

INCLUDE_FILE = ".worktreeinclude"


def clone_submodules(source: Checkout, folder: Checkout) -> None:
    """Borrow the submodules that the source has checked out, without using the network."""
    for entry in split_nul(folder.run("ls-files", "-z", "--stage")):
        if not entry.startswith(SUBMODULE):
            continue
        header, path = entry.split("\t", 1)
        original, clone = source.at(source.path(path)), folder.at(folder.path(path))
        commit = header.split()[1]
        if os.path.exists(original.path(".git")) and original.resolve(f"{commit}^{{commit}}"):
            folder.run("clone", "--quiet", "--shared", "--no-checkout", original.root, clone.root)
            clone.run("checkout", "--quiet", "--detach", commit)
            clone_submodules(original, clone)


def copy_included(source: Checkout, folder: Checkout) -> None:
    """Copy the files that `.worktreeinclude` matches and that git ignores."""
    if not os.path.isfile(source.path(INCLUDE_FILE)):
        return
    named = source.run("ls-files", "-z", "--others", "--ignored", f"--exclude-from={INCLUDE_FILE}")
    # The dot keeps a name that starts with a colon from being read as pathspec magic.
    candidates = join_nul(f"./{path}" for path in split_nul(named))
    ignored = split_nul(source.run("check-ignore", "-z", "--stdin", feed=candidates, accept=(0, 1)))
    paths = [it for it in map(os.path.normpath, ignored) if not os.path.lexists(folder.path(it))]
    with open(folder.git_path(COPIED_LIST), "wb") as copied:
        copied.write(join_nul(paths))
    for path in paths:
        original, copy = source.path(path), folder.path(path)
        os.makedirs(os.path.dirname(copy), exist_ok=True)
        if os.path.islink(original) or not os.path.isdir(original):
            shutil.copy2(original, copy, follow_symlinks=False)
        else:
            shutil.copytree(original, copy, symlinks=True)


def run_setup(command: str, source: Checkout, folder: Checkout) -> None:
    """Its output is progress, so it goes to stderr: the job's stdout is the answer alone."""
    status = subprocess.call(
        command,
        shell=True,
        cwd=folder.root,
        env={**folder.env, "PWD": folder.root, "WAVED_SOURCE": source.root},
        stdin=subprocess.DEVNULL,
        stdout=sys.stderr.fileno(),
    )
    if status:
        raise WavedError("setup_failed", f"the worktree's setup exited with {status}: {command}")

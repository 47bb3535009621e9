"""Looks at a wave's folder, to tell whether anything changed. Everything here blocks."""

import hashlib
import itertools
import os
import stat
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress

from waved.waves import files
from waved.waves.paths import covers, is_glob
from waved.worktrees.files import is_folder
from waved.worktrees.git import Checkout, split_nul

MAX_COMPARED_FILES = 50_000
"""Outside git, so that a wave in a home folder does not spend its time walking it."""

_EXCLUDES = (f"**/{files.STATE}", f"**/{files.OUTPUTS}/")
_STATUS = (
    *("status", "--porcelain=v2", "-z", "--branch", "--no-ahead-behind", "--no-renames"),
    *("--untracked-files=all", "--ignore-submodules=none"),
)
_FIELDS_BEFORE_PATH = {"?": 1, "1": 8, "u": 10}
# Running the tests writes these, whether or not git has been told to ignore them.
_BYPRODUCTS = frozenset((".git", "__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache"))


def find_checkout(folder: str, env: Mapping[str, str], umask: int) -> Checkout | None:
    """The checkout whose snapshots show this folder: none if git ignores the folder."""
    checkout = Checkout.find(folder, env, umask)
    if checkout and checkout.root != folder and checkout.run("check-ignore", folder, accept=(0, 1)):
        return None
    return checkout


def hide_from_git(checkout: Checkout) -> None:
    """Through `info/exclude`, since a `.gitignore` would itself be a change."""
    path = checkout.git_path("info/exclude")
    os.makedirs(os.path.dirname(path), exist_ok=True)
    with open(path, "a+b") as exclude:
        exclude.seek(0)
        present = exclude.read().splitlines()
        if missing := [line for line in map(str.encode, _EXCLUDES) if line not in present]:
            exclude.write(b"\n".join([b"", *missing, b""]))


def fingerprint(folder: str, checkout: Checkout | None) -> str:
    """Differs from an earlier one if files were changed or committed in between."""
    digest = hashlib.sha256()
    for fact in _uncommitted(checkout) if checkout else _stamps(folder):
        digest.update(os.fsencode(f"{fact}\0"))
    return digest.hexdigest()


def _uncommitted(checkout: Checkout) -> Iterator[str]:
    """HEAD and all that differs from it: quicker than a snapshot, and it stores nothing."""
    for entry in split_nul(checkout.run(*_STATUS, env={"GIT_OPTIONAL_LOCKS": "0"})):
        yield entry
        if fields := _FIELDS_BEFORE_PATH.get(entry[0]):
            path = os.path.join(checkout.root, entry.split(" ", fields)[fields])
            # Git lists a submodule or an inner repository as one entry.
            yield from _stamps(path) if is_folder(path) else [_digest(path) or ""]


def _stamps(folder: str) -> Iterator[str]:
    for path in itertools.islice(_walk(folder), MAX_COMPARED_FILES):
        with suppress(OSError):
            status = os.lstat(os.path.join(folder, path))
            yield f"{path} {status.st_size} {status.st_mtime_ns}"


def protects(pattern: str, path: str) -> bool:
    """A pattern without a slash matches at any depth, as in `.gitignore`."""
    return covers(pattern, path) or (
        "/" not in pattern and any(covers(pattern, part) for part in path.split("/"))
    )


def protected(
    folder: str, checkout: Checkout | None, patterns: Sequence[str], known: Sequence[str] = ()
) -> dict[str, str]:
    """A digest of each file that the patterns cover, and of each `known` one that still exists.

    Files that git ignores count only where a pattern is their exact path.
    """
    if checkout:
        listing = ("ls-files", "-z", "--cached", "--others", "--exclude-standard")
        listed = split_nul(checkout.run("-C", folder, *listing))
    else:
        listed = [""]
    paths = {*known, *(pattern for pattern in patterns if not is_glob(pattern))}
    for entry in listed:
        for path in _walk(folder, entry) if is_folder(os.path.join(folder, entry)) else [entry]:
            if _BYPRODUCTS.isdisjoint(path.split("/")) and any(protects(p, path) for p in patterns):
                paths.add(path)
    digests = {path: _digest(os.path.join(folder, path)) for path in sorted(paths)}
    return {path: digest for path, digest in digests.items() if digest}


def differences(before: Mapping[str, str], after: Mapping[str, str]) -> list[str]:
    def kind(path: str) -> str:
        return "added" if path not in before else "deleted" if path not in after else "modified"

    changed = (path for path in sorted({*before, *after}) if before.get(path) != after.get(path))
    return [f"{path} ({kind(path)})" for path in changed]


def _walk(folder: str, start: str = "") -> Iterator[str]:
    for parent, folders, names in os.walk(os.path.join(folder, start)):
        prefix = "" if (place := os.path.relpath(parent, folder)) == "." else f"{place}/"
        folders[:] = sorted(
            name for name in folders if name not in _BYPRODUCTS and prefix + name != files.OUTPUTS
        )
        yield from (prefix + name for name in sorted(names) if prefix + name != files.STATE)


def _digest(path: str) -> str | None:
    """Of what a reader would get, so a link to the same text is no change."""
    try:
        if not stat.S_ISREG(os.stat(path).st_mode):
            return None
        with open(path, "rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return None

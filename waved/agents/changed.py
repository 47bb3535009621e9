"""Whether a folder changed, found out afterwards so that no job pays for it in advance."""

import os
from collections.abc import Iterator

from waved.worktrees.git import Checkout, GitError, split_nul


def changed_since(folder: str, moment_ns: int) -> bool:
    """In a git checkout, ignored files do not count."""
    return any(_touched_at(path) >= moment_ns for path in _paths(folder))


def _paths(folder: str) -> Iterator[str]:
    try:
        if checkout := Checkout.find(folder, os.environ):
            listed = checkout.run("ls-files", "-z", "--cached", "--others", "--exclude-standard")
            yield from map(checkout.path, split_nul(listed))
            return
    except GitError:
        pass
    for parent, _, names in os.walk(folder):
        yield parent
        yield from (os.path.join(parent, name) for name in names)


def _touched_at(path: str) -> int:
    try:
        return os.lstat(path).st_ctime_ns
    except OSError:  # Removing a file changes its folder.
        return _touched_at(os.path.dirname(path))

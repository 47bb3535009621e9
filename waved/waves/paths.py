"""What a path or a glob covers, for a task's `files` and for `--protect`."""

import functools
import itertools
import os
import re
from fnmatch import fnmatchcase

_WILDCARD = re.compile(r"[*?[]")


def relative(path: str, folder: str) -> str:
    """One spelling for `a`, `./a/`, `b/../a` and `/folder/a`."""
    return os.path.relpath(os.path.join(folder, path), folder)


def is_glob(pattern: str) -> bool:
    return _WILDCARD.search(pattern) is not None


def covers(pattern: str, path: str) -> bool:
    """Whether `pattern` names `path` or a folder above it. A `*` also matches `/`, as in git."""
    if pattern in (".", path) or path.startswith(f"{pattern}/"):
        return True
    return is_glob(pattern) and any(
        fnmatchcase(path, form) or fnmatchcase(path, f"{form}/*")
        for form in (pattern, pattern.replace("**/", ""))
    )


@functools.lru_cache(maxsize=256)
def may_overlap(first: tuple[str, ...], second: tuple[str, ...]) -> bool:
    """Whether some file could be covered by both lists. In doubt, it could."""
    for mine, theirs in ((first, second), (second, first)):
        if not _with_parents(theirs).isdisjoint(mine):
            return True
        if any(_glob_meets(glob, other) for glob in filter(is_glob, mine) for other in theirs):
            return True
    return False


def _with_parents(paths: tuple[str, ...]) -> set[str]:
    found = {"."} if paths else set()
    for path in paths:
        found.update(itertools.accumulate(path.split("/"), "{}/{}".format))
    return found


def _glob_meets(glob: str, other: str) -> bool:
    if covers(glob, other):
        return True
    shorter, longer = sorted((_stem(glob), _stem(other)), key=len)
    # A plain name without a suffix may be a folder, with files in it that the glob covers.
    return longer.startswith(shorter) and (is_glob(other) or not os.path.splitext(other)[1])


def _stem(pattern: str) -> str:
    return _WILDCARD.split(pattern)[0] if is_glob(pattern) else f"{pattern}/"

"""Copies of the files that an apply overwrites or deletes."""

import os
import shutil
import time
from collections.abc import Container, Iterable
from contextlib import suppress

from waved.core.files import sync_path
from waved.worktrees.git import Checkout, GitError


def create_backup_path(root: str, job: int) -> str:
    return os.path.join(root, f"{job}-{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(2).hex()}")


def save_backup(
    checkout: Checkout, paths: Iterable[str], uncommitted: Container[str], directory: str
) -> bool:
    """Copy the `paths` that exist into `directory`. Returns whether any did. Raises `GitError`.

    Only `uncommitted` paths are synced, since git has the others.
    """
    # A sparse checkout lists files that it does not have.
    existing = [path for path in paths if os.path.lexists(checkout.path(path))]
    to_sync = set()
    try:
        for path in existing:
            copy = os.path.join(directory, path)
            os.makedirs(os.path.dirname(copy), 0o700, exist_ok=True)
            shutil.copy2(checkout.path(path), copy, follow_symlinks=False)
            if path in uncommitted:
                to_sync.update(_list_parents(copy, directory))
                if not os.path.islink(copy):
                    sync_path(copy)
        for parent in to_sync:
            sync_path(parent)
    except OSError as error:
        shutil.rmtree(directory, ignore_errors=True)
        message = f"cannot save a backup in {directory}: {error.strerror}"
        raise GitError(f"nothing was changed: {message}") from None
    return bool(existing)


def _list_parents(path: str, directory: str) -> list[str]:
    """Every directory that `save_backup` may have changed for `path`."""
    top = os.path.dirname(os.path.dirname(directory))
    parents = []
    while path != top:
        path = os.path.dirname(path)
        parents.append(path)
    return parents


def remove_old_backups(root: str, max_age_seconds: float) -> None:
    with suppress(FileNotFoundError), os.scandir(root) as entries:
        for entry in entries:
            if entry.stat().st_mtime < time.time() - max_age_seconds:
                shutil.rmtree(entry.path, ignore_errors=True)

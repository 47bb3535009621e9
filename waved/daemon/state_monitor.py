"""Detects that files in the state directory were removed under the daemon, and restores them."""

import os
import sqlite3
from collections.abc import Callable, Mapping
from pathlib import Path

import structlog

from waved.core.files import get_file_identity
from waved.store.database import DATABASE, restore_database
from waved.store.journal import Journal
from waved_protocol import places
from waved_protocol.errors import WavedError

log = structlog.get_logger()


class StateMonitor:
    """`on_lost` is called once if the directory no longer belongs to this daemon."""

    def __init__(
        self, state_dir: Path, journal: Journal, on_lost: Callable[[WavedError], None]
    ) -> None:
        self.error: WavedError | None = None
        """Why this daemon can store nothing any more."""
        self.repairs: Mapping[str, Callable[[], object]] = {}
        """By name in the state directory, what creates that entry again."""
        self._state_dir = state_dir
        self._journal = journal
        self._on_lost = on_lost
        self._lock_path = str(state_dir / places.LOCK)
        self._database_path = str(state_dir / DATABASE)
        self._log_path = f"{self._database_path}-wal"
        self._lock_identity = get_file_identity(self._lock_path)
        self._size = 0
        self._record_database()

    def check_storage(self) -> None:
        """Raises `WavedError` unless a commit now reaches the files that the next daemon opens."""
        if self.error is None and (cause := self._check_files()):
            self.error = WavedError(
                "storage", f"{cause}; the daemon exits, so run the command again"
            )
            log.error("state_lost", error=cause)
            self._on_lost(self.error)
        if self.error:
            raise WavedError(self.error.code, self.error.message)

    def repair_entries(self) -> None:
        """Raises `WavedError`, as `check_storage` does."""
        self.check_storage()
        for name, repair in self.repairs.items():
            if not os.access(f"{self._state_dir}/{name}", os.F_OK):
                log.warning("state_entry_removed", name=name)
                try:
                    repair()
                except OSError as error:
                    raise self._journal.refusal(error) from None

    def _check_files(self) -> str | None:
        """Restore the database if it was removed. Returns the cause of any other loss."""
        if get_file_identity(self._lock_path) != self._lock_identity:
            return f"the state directory {self._state_dir}, or its lock, was removed or replaced"
        try:
            status = os.stat(self._database_path)
        except FileNotFoundError:
            self._restore_database()
            return None
        # The file never shrinks, because it is never vacuumed in place.
        if (status.st_dev, status.st_ino) != self._identity or status.st_size < self._size:
            return f"{self._database_path} was replaced or truncated while it was in use"
        self._size = status.st_size
        if get_file_identity(self._log_path) != self._log_identity:
            self._restore_database()
        return None

    def _restore_database(self) -> None:
        try:
            self._journal.db = restore_database(self._journal.db, Path(self._database_path))
        except (sqlite3.Error, OSError) as error:
            message = f"{self._database_path} was removed, and cannot be restored: {error}"
            raise WavedError("storage", f"{message}; free some disk space") from None
        self._record_database()
        log.warning("database_restored", path=self._database_path)

    def _record_database(self) -> None:
        # The first read creates the log, and keeps it for as long as the connection is open.
        self._journal.db.execute("PRAGMA user_version").fetchone()
        self._identity = get_file_identity(self._database_path)
        self._log_identity = get_file_identity(self._log_path)
        self._size = os.path.getsize(self._database_path)

"""Opens the SQLite file, brings its schema up to date, and closes or restores it."""

import os
import sqlite3
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from waved.core.files import remove_file, sync_path
from waved.core.process_limits import get_max_file_bytes
from waved_protocol.errors import WavedError
from waved_protocol.units import format_size

DATABASE = "waved.db"
MIGRATIONS = sorted((Path(__file__).parent / "migrations").glob("*.sql"))
WAL_BYTES_KEPT = 16 * 1024 * 1024
PAGE_BYTES = 4096
CHECKPOINT_PAGES = 1000


def open_database(path: Path, migrations: Sequence[Path] = MIGRATIONS) -> sqlite3.Connection:
    """The schema version is `user_version`: the number of migrations applied.

    Raises `WavedError` if the file is damaged, newer than this waved, or cannot be written.
    """
    try:
        _reject_emptied_file(Path(path))
        db = sqlite3.connect(path, isolation_level=None, timeout=1)
        version = _read_version(db, path, len(migrations))
        db.execute("PRAGMA journal_mode = WAL")
        db.execute("PRAGMA synchronous = FULL")
        db.execute(f"PRAGMA journal_size_limit = {WAL_BYTES_KEPT}")
        if max_bytes := get_max_file_bytes():
            page_count = min(CHECKPOINT_PAGES, max_bytes // (4 * PAGE_BYTES))
            db.execute(f"PRAGMA wal_autocheckpoint = {page_count}")
        for number, script in enumerate(migrations[version:], version + 1):
            db.executescript(f"BEGIN; {script.read_text()}; PRAGMA user_version={number}; COMMIT")
    except sqlite3.Error as error:
        raise describe_open_error(path, error) from error
    return db


def check_database(path: Path) -> None:
    """Raise the `WavedError` that a daemon would meet in an existing file. Changes no data."""
    if not path.exists():
        return
    try:
        _reject_emptied_file(path)
        with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True, timeout=1)) as db:
            _read_version(db, path, len(MIGRATIONS))
            (result,) = db.execute("PRAGMA quick_check(1)").fetchone()
    except sqlite3.Error as error:
        raise describe_open_error(path, error) from error
    if result != "ok":
        raise _describe_damage(path, result.splitlines()[-1])


def close_database(db: sqlite3.Connection) -> None:
    """Leave all data in the main file. SQLite's own close skips that if the file was moved."""
    with closing(db):
        checkpoint_database(db)


def checkpoint_database(db: sqlite3.Connection) -> None:
    db.execute("PRAGMA wal_checkpoint(TRUNCATE)")


def restore_database(db: sqlite3.Connection, path: Path) -> sqlite3.Connection:
    """Write the content of `db`, whose files were removed, to `path`, and reopen it there.

    Raises `sqlite3.Error` or `OSError`. `db` stays open if the copy could not be made.
    """
    copy = f"{path}.new"
    remove_file(copy)
    try:
        db.execute("VACUUM INTO ?", (copy,))
        sync_path(copy)
        checkpoint_database(db)
    except BaseException:
        remove_file(copy)
        raise
    db.close()
    # A log that belongs to the old file would corrupt the new one.
    for suffix in ("-wal", "-shm"):
        remove_file(f"{path}{suffix}")
    os.replace(copy, path)
    sync_path(path.parent)
    return open_database(path)


def describe_open_error(path: Path, error: sqlite3.Error) -> WavedError:
    if getattr(error, "sqlite_errorname", "").startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
        return _describe_damage(path, str(error))
    hint = "check its permissions and the free space on its disk"
    if max_bytes := get_max_file_bytes():
        hint = f"the file size limit (`ulimit -f`) of {format_size(max_bytes)} may be too low"
    return WavedError("storage", f"cannot open {path}: {error}; {hint}")


def _describe_damage(path: Path, cause: str) -> WavedError:
    hint = f"restore it from a backup, or move {path.name}* away to start with no jobs or events"
    return WavedError("storage", f"{path} is damaged: {cause}; {hint}")


def _reject_emptied_file(path: Path) -> None:
    """SQLite would take it for a new database. `jobs` is created only after the schema."""
    if path.is_file() and path.stat().st_size < PAGE_BYTES and (path.parent / "jobs").exists():
        raise _describe_damage(path, f"it is truncated to {path.stat().st_size} bytes")


def _read_version(db: sqlite3.Connection, path: Path, newest_version: int) -> int:
    version: int = db.execute("PRAGMA user_version").fetchone()[0]
    if version > newest_version:
        raise WavedError(
            "storage",
            f"{path} has schema version {version}, and this waved knows {newest_version}; "
            "install the newer waved again",
        )
    return version

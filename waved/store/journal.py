"""Group commit: all that changed in one turn of the event loop is one transaction.

Memory is ahead of the database until that commit, so nothing that depends on a change may leave
the process before it: replies, events and dispatches wait in `after_commit`.

When a commit fails, the new work in it is withdrawn and refused. The rest records things that
have already happened, so it stays pending until it can be written.
"""

import asyncio
import errno
import os
import shutil
import sqlite3
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Protocol

import structlog

from waved.core.process_limits import get_max_file_bytes
from waved_protocol.errors import WavedError
from waved_protocol.units import format_size

log = structlog.get_logger()

# Given up when the disk fills, so that jobs which are running can still be recorded and cleaned.
RESERVE_BYTES = 4 * 1024 * 1024
RETRY_SECONDS = 0.5

Refusal = Callable[[WavedError], object]


class Writer(Protocol):
    """Keeps its own pending changes, to merge them before they become SQL."""

    def write(self, db: sqlite3.Connection) -> None:
        """Write what is pending, and keep it pending: the commit may fail."""

    def committed(self) -> None: ...


class Journal:
    def __init__(self, db: sqlite3.Connection, reserve: Path, fatal: Callable[[], None]) -> None:
        self.db = db
        """For reading. It shows committed changes only; `flush` first to see them all."""
        self.problem: str | None = None
        """Why new work is refused, while it is."""
        self.check_storage: Callable[[], None] = lambda: None
        """Raises `WavedError` if the database's files are no longer in place."""
        self.before_commit: list[Callable[[], None]] = []
        self.writers: list[Writer] = []
        self._reserve = reserve
        self._fatal = fatal
        self._loop = asyncio.get_running_loop()
        self._statements: list[tuple[str, Sequence[object]]] = []
        self._waiting: list[tuple[Callable[[], object], Refusal | None]] = []
        self._dirty = False
        self._scheduled = False
        self._retry: asyncio.TimerHandle | None = None
        try:
            self._fill_reserve()
        except OSError as error:
            self._refuse_new_work(error)

    def execute(self, sql: str, parameters: Sequence[object] = ()) -> None:
        """Run a statement in the next commit."""
        self._statements.append((sql, parameters))
        self.touch()

    def touch(self) -> None:
        """Ask for a commit at the end of this turn."""
        self._dirty = True
        if not self._scheduled:
            self._scheduled = True
            self._loop.call_soon(self.flush)

    def after_commit(self, callback: Callable[[], object], refused: Refusal | None = None) -> None:
        """Call back once all changes so far are durable.

        If the commit fails, `refused` is called instead; without one, the callback waits on.
        """
        if self._dirty:
            self._waiting.append((callback, refused))
            self.touch()
        else:
            callback()

    async def durable(self) -> None:
        """Return once all changes so far are durable."""
        done = asyncio.Event()
        self.after_commit(done.set)
        await done.wait()

    def require_room(self) -> None:
        """Call before accepting new work."""
        self.check_storage()
        if self.problem:
            raise WavedError("storage", self.problem)

    def refusal(self, error: OSError) -> WavedError:
        """The error for work whose file could not be written. A full disk holds all work back."""
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            return self._refuse_new_work(error)
        return WavedError("storage", f"cannot store the job: {error.strerror}")

    def flush(self) -> None:
        """Commit now. Never call it in the middle of a change: it would commit half."""
        if not self._dirty:
            self._scheduled = False
            return
        try:
            try:
                self._commit()
            finally:
                self._scheduled = False
        except (sqlite3.OperationalError, OSError) as error:
            self._failed(error)
            return
        except Exception:
            # Memory can no longer be trusted, and the database can: start again from it.
            log.exception("commit_impossible")
            self._fatal()
            raise
        self._dirty = False
        self._statements.clear()
        waiting, self._waiting = self._waiting, []
        for writer in self.writers:
            writer.committed()
        for callback, _ in waiting:
            try:
                callback()
            except Exception:
                log.exception("after_commit_failed")

    def _commit(self) -> None:
        for prepare in self.before_commit:
            prepare()
        db = self.db
        db.execute("BEGIN")
        try:
            for sql, parameters in self._statements:
                db.execute(sql, parameters)
            for writer in self.writers:
                writer.write(db)
            db.execute("COMMIT")
        except BaseException:
            db.rollback()
            raise

    def _failed(self, error: Exception) -> None:
        first_failure = self.problem is None
        refusal = self._refuse_new_work(error)
        waiting = self._waiting
        self._waiting = [pair for pair in waiting if pair[1] is None]
        for _, refused in reversed(waiting):
            if refused:
                refused(refusal)
        if first_failure:
            self.touch()

    def _refuse_new_work(self, error: Exception) -> WavedError:
        if self.problem is None:
            log.error("storage_failing", error=str(error))
        self.problem = (
            f"cannot write to {self._reserve.parent} ({error}); "
            "free some disk space, for example with `wavectl clean`"
        )
        if max_bytes := get_max_file_bytes():
            self.problem += (
                f", or restart the daemon without its `ulimit -f` of {format_size(max_bytes)}"
            )
        with suppress(OSError):
            self._reserve.unlink()
        if self._retry is None:
            self._retry = self._loop.call_later(RETRY_SECONDS, self._try_again)
        return WavedError("storage", self.problem)

    def _try_again(self) -> None:
        self._retry = None
        self.flush()
        if self._retry is not None:
            return
        try:
            self._fill_reserve()
        except OSError as error:
            self._refuse_new_work(error)
            return
        self.problem = None
        log.info("storage_recovered")
        self.touch()

    def _fill_reserve(self) -> None:
        if _is_nearly_full(self._reserve.parent):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        with self._reserve.open("ab") as reserve:
            # Random, so that a compressing file system really sets the space aside.
            size = min(RESERVE_BYTES, get_max_file_bytes() or RESERVE_BYTES)
            reserve.write(os.urandom(max(0, size - reserve.tell())))


def make_room_to_start(reserve: Path) -> None:
    """A daemon must start on a full disk, or nobody could `wavectl clean`."""
    if _is_nearly_full(reserve.parent):
        reserve.unlink(missing_ok=True)


def _is_nearly_full(folder: Path) -> bool:
    return shutil.disk_usage(folder).free < 2 * RESERVE_BYTES

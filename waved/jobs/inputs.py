"""A job's stdin, as a file that is copied at submission or that grows as its client sends."""

import asyncio
import os
import shutil
import stat
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from waved.core.descriptors import SHORTAGE_SECONDS, SHORTAGES
from waved.core.files import sync_path
from waved.daemon.peer import Peer
from waved.jobs.hooks import JobHooks
from waved.jobs.jobs import Jobs
from waved.jobs.model import Entry
from waved.runner.messages import Input, StdinState
from waved_protocol.errors import WavedError
from waved_protocol.messages.jobs import Stdin

# After a restart, how long a stream waits for its client before the job sees the end of input.
REATTACH_SECONDS = 10
# How far a sender may be ahead of the job. Without a bound, `yes |` would store all that it may.
AHEAD_BYTES = 32 * 1024 * 1024
SYNC_BYTES = 8 * 1024 * 1024


class Inputs(JobHooks):
    def __init__(self, jobs: Jobs, state_dir: Path) -> None:
        self._jobs = jobs
        self._staging = state_dir / "staging"
        self._senders: dict[int, Peer] = {}
        self._synced: dict[int, int] = {}
        jobs.hooks.append(self)
        shutil.rmtree(self._staging, ignore_errors=True)
        loop = asyncio.get_running_loop()
        for entry in jobs.table.live.values():
            if entry.plan.stdin == "streaming":
                loop.call_later(REATTACH_SECONDS, self._sender_left, entry, None)

    @asynccontextmanager
    async def staged(self, source: str) -> AsyncIterator[str]:
        """A durable copy of `source`, for `Admission.give_input`."""
        try:
            if not source.startswith("/") or not stat.S_ISREG((facts := os.stat(source)).st_mode):
                raise ValueError("it must be the absolute path of a regular file")
            os.close(os.open(source, os.O_RDONLY))
        except (OSError, ValueError) as error:
            raise WavedError("bad_request", f"cannot read {source!r} as input: {error}") from None
        self._jobs.admission.check_input_size(facts.st_size)
        try:
            self._staging.mkdir(exist_ok=True)
            with tempfile.NamedTemporaryFile(dir=self._staging) as copy:
                await asyncio.to_thread(shutil.copyfile, source, copy.name)
                await asyncio.to_thread(sync_path, copy.name)
                yield copy.name
        except OSError as error:
            raise self._jobs.journal.refusal(error) from None

    def attach(self, entry: Entry, peer: Peer) -> None:
        """The stream ends if the client that last sent to it leaves."""
        if self._senders.get(entry.job.id) is not peer:
            self._senders[entry.job.id] = peer
            peer.on_close.append(lambda: self._sender_left(entry, peer))

    async def append(self, entry: Entry, request: Stdin, peer: Peer) -> bool:
        """Say whether the job takes more."""
        if entry.ended or entry.plan.stdin != "streaming":
            return False
        self.attach(entry, peer)
        limit = self._jobs.config.max_input
        try:
            with open(self._jobs.files.stdin(entry.job.id), "ab") as file:
                size = file.tell()
                if request.offset > size:
                    raise WavedError("bad_request", f"the input has {size} bytes: send from there")
                file.write(request.data[size - request.offset : max(0, limit - request.offset)])
        except OSError as error:
            if error.errno in SHORTAGES:
                await asyncio.sleep(SHORTAGE_SECONDS)
                return await self.append(entry, request, peer)
            self._jobs.cancel(entry, f"cannot store its input: {error.strerror}")
            return False
        overflowed = request.offset + len(request.data) > limit
        if overflowed or request.end:
            self._close(entry, "overflowed" if overflowed else "complete")
            return False
        self._jobs.attempts.tell(entry, Input(job=entry.job.id, state="streaming"))
        await self._sync_in_steps(entry, request.offset)
        if not request.data:
            await self._until_near(entry, request.offset)
        return not entry.ended

    def finished(self, entry: Entry) -> None:
        self._synced.pop(entry.job.id, None)
        if entry.plan.stdin == "streaming":
            self._count(entry)

    async def _sync_in_steps(self, entry: Entry, offset: int) -> None:
        """The sync at the end holds up the whole daemon, so it must have little left to do."""
        if offset - self._synced.get(entry.job.id, 0) >= SYNC_BYTES:
            self._synced[entry.job.id] = offset
            with suppress(OSError):
                await asyncio.to_thread(sync_path, self._jobs.files.stdin(entry.job.id))

    async def _until_near(self, entry: Entry, offset: int) -> None:
        def is_near() -> bool:
            taken = entry.input_taken
            return entry.ended or taken is None or offset - taken < AHEAD_BYTES

        if not is_near() and (near := self._jobs.waiters.when(entry, is_near, lambda: None)):
            await near

    def _sender_left(self, entry: Entry, peer: Peer | None) -> None:
        if self._senders.get(entry.job.id) is peer:
            self._senders.pop(entry.job.id, None)
            unfinished = entry.plan.stdin == "streaming" and not entry.ended
            if unfinished and self._jobs.scheduling and entry.job.id in self._jobs.table.live:
                entry.job.input_cut = True
                self._close(entry, "complete")

    def _count(self, entry: Entry) -> None:
        with suppress(OSError):
            entry.plan.stored_bytes += os.path.getsize(self._jobs.files.stdin(entry.job.id))

    def _close(self, entry: Entry, state: StdinState) -> None:
        with suppress(OSError):
            sync_path(self._jobs.files.stdin(entry.job.id))
        self._count(entry)
        entry.plan.stdin = state
        self._jobs.table.save(entry)
        self._jobs.attempts.tell(entry, Input(job=entry.job.id, state=state))

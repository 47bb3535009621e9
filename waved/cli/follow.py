"""Copies a job's output to this process's own, byte for byte, as it is written."""

from __future__ import annotations

import os
import sys

from waved.cli.output import write_bytes
from waved.cli.records import UNENDED, mark_reported
from waved_protocol.errors import WavedError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from waved.client.connection import Connection

CHUNK_BYTES = 1024 * 1024
NOTHING_NEW = 2**53
CACHED_BYTES = 24 * CHUNK_BYTES


def _pass_on(source: int, offset: int, target: int) -> int:
    try:
        return os.sendfile(target, source, offset, CHUNK_BYTES)
    except OSError:
        # The kernel will not do it for a file that is appended to, among others.
        data = os.pread(source, CHUNK_BYTES, offset)
        write_bytes(target, data)
        return len(data)


def _uncache(source: int, passed_on: int) -> None:
    """A flood is seldom read twice, and reusing its memory is quicker than taking more."""
    if sys.platform == "linux" and passed_on > CACHED_BYTES:
        os.posix_fadvise(source, 0, passed_on - CACHED_BYTES, os.POSIX_FADV_DONTNEED)


class Follower:
    """Sends each stream to a descriptor, or nowhere. It keeps its place across interruptions."""

    def __init__(
        self,
        daemon: Connection,
        job: int,
        stdout: int | None = 1,
        stderr: int | None = 2,
        attempt: int = 0,
    ) -> None:
        self.job = job
        self._daemon = daemon
        self._attempt = attempt
        self._targets = {"stdout": stdout, "stderr": stderr}
        self._foreground = False
        self._rewind()

    def follow(self) -> dict[str, Any]:
        """Until the job has ended, through all of its attempts. Returns its record."""
        while True:
            job = self.copy(block=True)
            if job["attempt"] > self._attempt:
                self._attempt += 1
                self._rewind()
            elif job["state"] not in UNENDED:
                return job

    def follow_or_cancel(self) -> dict[str, Any]:
        """As in the foreground of a shell: Ctrl-C or a closed pipe cancels, and is raised again."""
        self._foreground = True
        try:
            return self.follow()
        except (KeyboardInterrupt, BrokenPipeError) as interruption:
            self._daemon.request("cancel", job=self.job)
            if isinstance(interruption, KeyboardInterrupt):
                self.follow()
            mark_reported(self._daemon, [self.job])
            raise
        except OSError as error:
            if error.filename:
                raise
            raise WavedError(
                "storage",
                f"cannot write the output of job {self.job}: {error.strerror}; the job is not "
                f"cancelled, and `wavectl logs {self.job}` has all of it",
            ) from None

    def copy(self, block: bool = False) -> dict[str, Any]:
        """Copy what is there now. Returns the job's record."""
        state = self._daemon.request(
            "watch",
            job=self.job,
            attempt=self._attempt,
            stdout_seen=self._seen["stdout"],
            stderr_seen=self._seen["stderr"],
            block=block,
        )
        self._attempt = state["attempt"]
        for stream, target in self._targets.items():
            if target is not None and os.path.exists(state[f"{stream}_path"]):
                with open(state[f"{stream}_path"], "rb", buffering=0) as file:
                    while count := _pass_on(file.fileno(), self._seen[stream], target):
                        self._seen[stream] += count
                        if self._foreground:
                            _uncache(file.fileno(), self._seen[stream])
            elif target is not None and state["job"]["attempt"] == self._attempt:
                self._refuse_missing(state, stream)
        job: dict[str, Any] = state["job"]
        return job

    def _refuse_missing(self, state: dict[str, Any], stream: str) -> None:
        if state["job"][f"{stream}_bytes"]:
            raise FileNotFoundError(2, "the job's output is gone", state[f"{stream}_path"])

    def _rewind(self) -> None:
        self._seen = {
            stream: NOTHING_NEW if target is None else 0 for stream, target in self._targets.items()
        }

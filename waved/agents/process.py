"""Runs one program and hands over its output as it comes."""

import os
import select
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import IO

import psutil

from waved.runner.processes import send

Reader = Callable[[bytes], None]

_CHUNK = 1024 * 1024  # As much as a pipe can be made to hold.
_GRACE_SECONDS = 5
_STRAGGLER_SECONDS = 2  # How long the output may stay open after the exit, as with `> >(tee log)`.
_SPOOL_SECONDS = 0.2  # A file cannot be waited on.


class Child:
    """Without a reader for errors, they are merged into the output.

    With `spool`, the output passes through a file of that name in place of a pipe.
    """

    def __init__(
        self,
        argv: Sequence[str],
        stdin: IO[bytes] | None,
        output: Reader,
        errors: Reader | None = None,
        env: Mapping[str, str] | None = None,
        spool: str | None = None,
    ) -> None:
        self._output = output
        self._spool = os.open(spool, os.O_RDWR | os.O_CREAT, 0o600) if spool else None
        self._spooled = 0
        if spool:
            os.unlink(spool)
        self._process = process = subprocess.Popen(
            argv,
            stdin=stdin or subprocess.DEVNULL,
            stdout=self._spool or subprocess.PIPE,
            stderr=subprocess.PIPE if errors else subprocess.STDOUT,
            env={**os.environ, **env} if env else None,
        )
        pipes = ((process.stdout, output), (process.stderr, errors))
        self._readers = {pipe.fileno(): reader for pipe, reader in pipes if pipe and reader}
        self._give_up_at: float | None = None
        self.stopped = False
        self.exit_code: int | None = None
        # The end of the output says nothing: a server that the program left running may hold it.
        self._exited, announce = os.pipe()
        threading.Thread(target=self._announce_exit, args=(announce,), daemon=True).start()

    def _announce_exit(self, announce: int) -> None:
        self._process.wait()
        os.close(announce)

    def read(self, timeout: float | None = None) -> bool:
        """Pass on the next output, or set `exit_code`. False if nothing happened in time."""
        if self._give_up_at is None:
            timeout = _SPOOL_SECONDS if self._spool else timeout
            ready, _, _ = select.select([self._exited, *self._readers], [], [], timeout)
        else:
            ready, _, _ = select.select([*self._readers], [], [], self._patience())
        if self._exited in ready:
            self._give_up_at = time.monotonic() + _STRAGGLER_SECONDS
        spooled = self._spooled
        while self._spool and (data := os.pread(self._spool, _CHUNK, self._spooled)):
            self._spooled += len(data)
            self._output(data)
        self._pass_on(ready)
        if self._give_up_at is None or self._patience():
            return bool(ready) or self._spooled > spooled
        self._pass_on(select.select([*self._readers], [], [], 0)[0])
        os.close(self._exited)
        self.exit_code = self._process.returncode
        return True

    def _patience(self) -> float:
        """How much longer to wait for the output of a program that has exited."""
        assert self._give_up_at is not None
        output = self._process.stdout
        if self.stopped or not output or output.fileno() not in self._readers:
            return 0
        return max(self._give_up_at - time.monotonic(), 0)

    def _pass_on(self, ready: list[int]) -> None:
        for descriptor in self._readers.keys() & ready:
            if data := os.read(descriptor, _CHUNK):
                self._readers[descriptor](data)
            else:
                del self._readers[descriptor]

    def wait(self) -> int:
        while self.exit_code is None:
            self.read()
        return self.exit_code

    def stop(self, *, abruptly: bool) -> None:
        if self.stopped:
            return
        self.stopped = True
        if abruptly:
            self._kill()
        else:
            # To the program alone: agents end their tools then, but not if their group is hit.
            self._process.terminate()
            self.kill_after(_GRACE_SECONDS)

    def kill_after(self, seconds: float) -> None:
        timer = threading.Timer(seconds, self._kill)
        timer.daemon = True
        timer.start()

    def _kill(self) -> None:
        if self._process.returncode is None:
            with suppress(psutil.Error):
                top = psutil.Process(self._process.pid)
                send([*top.children(recursive=True), top], signal.SIGKILL)

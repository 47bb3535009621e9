"""Feeds a job from an input file that is still growing."""

import os

from waved.runner.loop import Callback, Loop
from waved.runner.messages import StdinState

CHUNK_BYTES = 64 * 1024


class Feed:
    def __init__(self, loop: Loop, path: str, pipe: int, fed: Callback, starved: Callback) -> None:
        """`starved` is called if the job has been given all that fitted under the input limit."""
        self._loop = loop
        self._file = os.open(path, os.O_RDONLY)
        self._pipe: int | None = pipe
        self._fed = fed
        self._starved = starved
        self.offset = 0
        self._state: StdinState = "streaming"
        os.set_blocking(pipe, False)

    def update(self, state: StdinState) -> None:
        self._state = state
        if self._pipe is not None:
            self._loop.watch(self._pipe, self._write, writing=True)

    def close(self) -> None:
        if self._pipe is not None:
            self._loop.forget(self._pipe)
            os.close(self._pipe)
            os.close(self._file)
            self._pipe = None

    def _write(self) -> None:
        assert self._pipe is not None
        if data := os.pread(self._file, CHUNK_BYTES, self.offset):
            try:
                self.offset += os.write(self._pipe, data)
                self._fed()
            except BlockingIOError:
                pass
            except BrokenPipeError:
                self.close()
        elif self._state == "complete":
            self.close()
        else:
            self._loop.forget(self._pipe)
            if self._state == "overflowed":
                self._starved()

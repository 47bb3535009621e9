"""Ends a job's processes: SIGTERM, then SIGKILL after a grace period."""

import signal
from collections.abc import Callable

import psutil

from waved.runner import processes
from waved.runner.loop import Callback, Loop

KILL_INTERVAL_SECONDS = 0.05
MAX_KILL_ROUNDS = 100

ProcessLister = Callable[[], list[psutil.Process]]


class Terminator:
    """`on_finished` is called when no listed process is left, or when they cannot be killed."""

    def __init__(self, loop: Loop, grace_seconds: float, on_finished: Callback) -> None:
        self._loop = loop
        self._grace_seconds = grace_seconds
        self._on_finished = on_finished
        self._list_processes: ProcessLister = list
        self._remaining_rounds = MAX_KILL_ROUNDS

    def terminate_processes(self, list_processes: ProcessLister, delay_seconds: float = 0) -> None:
        """Replaces an earlier call. The processes are listed anew for each signal."""
        self.cancel_timers()
        self._list_processes, self._remaining_rounds = list_processes, MAX_KILL_ROUNDS
        if delay_seconds:
            self._loop.after(delay_seconds, self._send_sigterm)
        else:
            self._send_sigterm()

    def cancel_timers(self) -> None:
        self._loop.cancel(self._send_sigterm, self._send_sigkill)

    def _send_sigterm(self) -> None:
        processes.ask_to_end(self._list_processes())
        self._loop.after(self._grace_seconds, self._send_sigkill)

    def _send_sigkill(self) -> None:
        remaining = self._list_processes()
        processes.send(remaining, signal.SIGKILL)
        self._remaining_rounds -= 1
        # What `sudo` started, or what hangs in the kernel, cannot be killed from here.
        if remaining and self._remaining_rounds:
            self._loop.after(KILL_INTERVAL_SECONDS, self._send_sigkill)
        else:
            self._on_finished()

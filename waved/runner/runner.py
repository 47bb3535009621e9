"""The runner: takes jobs from whichever daemon is there, and needs none to finish one."""

import errno
import gc
import os
import signal
import socket
import struct
import sys
import time
from contextlib import suppress
from typing import NoReturn

from waved.core.environment import pane_variables
from waved.runner import messages, processes
from waved.runner.attempt import Attempt, Surroundings
from waved.runner.loop import Loop
from waved.runner.marker import MARKERS, Marker, Record, attempt_name
from waved.runner.messages import (
    Declined,
    Ended,
    Hello,
    Input,
    Message,
    Next,
    Outcome,
    Released,
    Retire,
    Run,
    Stop,
    Welcome,
)
from waved.runner.pane import Pane
from waved.runner.signals import install_signal_handlers
from waved.runner.spawn import format_exception
from waved_protocol import codec
from waved_protocol.lines import LineSplitter

FIRST_RETRY, LAST_RETRY = 0.02, 0.5
UNWELCOMED_SECONDS = 10.0
SEND_TIMEOUT = struct.pack("ll", 1, 0)
CTRL_D = b"\x04"

_message_decoder = codec.Decoder[messages.FromDaemon](messages.FromDaemon)
_environment_decoder = codec.Decoder(dict[str, str])


class Runner:
    """Runs in the state folder."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._build = messages.installed_build()
        self._loop = Loop()
        self._pane = Pane(self._loop) if os.isatty(0) else None
        self._pane_variables = pane_variables(os.environ) if self._pane else {}
        home, null = os.open(".", os.O_RDONLY), os.open(os.devnull, os.O_RDONLY)
        self._around = Surroundings(self._loop, self._pane, home, null, self._tell, self._ended)
        self._link: socket.socket | None = None
        self._lines = LineSplitter()
        self._retry = FIRST_RETRY
        self._patience: float | None = UNWELCOMED_SECONDS if self._pane else 0
        self._alone_since = time.monotonic()
        self._greeted = False
        self._attempt: Attempt | None = None
        self._marker: Marker | None = None
        """The claim whose outcome is not written yet."""
        self._last: Ended | None = None
        self._incomplete_marker = ""
        self._environment: tuple[str, dict[str, str]] = ("", {})
        self._kept = False
        self._spent = False
        self._leaving = False

    def run(self) -> NoReturn:
        processes.adopt_orphans()
        self._signals, wake = os.pipe()
        os.set_blocking(wake, False)
        install_signal_handlers(wake)
        self._loop.watch(self._signals, self._signalled)
        if self._pane:
            self._loop.watch(0, self._typed)
        gc.freeze()
        try:
            self._run_loop()
        except Exception as error:
            # The daemon reads the marker once this process has exited.
            if self._marker:
                log_path = os.path.abspath(messages.RUNNER_LOG)
                reason = f"its runner raised {format_exception(error)}; see {log_path}"
                outcome = Outcome(ending="failed", reason=reason)
                if self._attempt:
                    self._attempt.abort_job(outcome)
                self._marker.add(Record(outcome=outcome), sync=True)
            raise

    def _run_loop(self) -> NoReturn:
        self._connect()
        while True:
            self._loop.turn()
            if self._attempt is None and (self._leaving or (self._spent and not self._kept)):
                if self._pane:
                    self._pane.flush()
                sys.exit(0 if self._leaving else messages.RENEW_EXIT_CODE)

    def _connect(self) -> None:
        link = socket.socket(socket.AF_UNIX)
        link.setsockopt(socket.SOL_SOCKET, socket.SO_SNDTIMEO, SEND_TIMEOUT)
        try:
            link.connect(messages.RUNNER_SOCKET)
        except OSError:
            link.close()
            self._wait_for_daemon()
            return
        self._link, self._lines = link, LineSplitter()
        self._loop.watch(link.fileno(), self._receive)
        self._tell(
            Hello(
                version=messages.VERSION,
                build=self._build,
                runner=self._name,
                pid=os.getpid(),
                pane_variables=self._pane_variables,
                kept=self._kept,
                running=self._attempt.progress() if self._attempt else None,
                ended=self._last,
            )
        )

    def _wait_for_daemon(self) -> None:
        alone = time.monotonic() - self._alone_since
        # A daemon removes a marker once it has committed the outcome.
        sole_witness = os.path.exists(self._incomplete_marker)
        expendable = self._attempt is None and not sole_witness and not self._kept
        bored = expendable and self._patience is not None and alone >= self._patience
        if bored or not os.path.isdir(MARKERS):
            self._leaving = True
        self._loop.after(self._retry, self._connect)
        self._retry = min(self._retry * 1.5, LAST_RETRY)

    def _tell(self, message: Message) -> None:
        if self._link is None:
            return
        try:
            self._link.sendall(codec.encode(message) + b"\n")
        except OSError:
            # A frozen daemon must not freeze the job. `Hello` says it all again on a new link.
            with suppress(OSError):
                self._link.shutdown(socket.SHUT_RDWR)

    def _receive(self) -> None:
        assert self._link
        try:
            data = self._link.recv(65536)
        except OSError:
            data = b""
        for line in self._lines.feed(data):
            self._obey(_message_decoder.decode(line or b""))
        if not data:
            self._loop.forget(self._link.fileno())
            self._link.close()
            self._link, self._retry, self._alone_since = None, FIRST_RETRY, time.monotonic()
            self._wait_for_daemon()

    def _obey(self, message: messages.FromDaemon) -> None:
        attempt = self._attempt
        match message:
            case Run() if attempt is None and not self._leaving:
                self._start(message)
            case Stop() if attempt and attempt.run.job == message.job:
                attempt.stop("cancelled", message.reason)
            case Input() if attempt and attempt.feed and attempt.run.job == message.job:
                attempt.feed.update(message.state)
            case Welcome():
                self._spent |= message.outdated
                self._patience = message.linger if self._pane else 0
                self._pane_variables |= message.pane_variables
                if self._pane and not self._greeted:
                    self._pane.greet(message.alternate_screen)
                self._greeted = True
            case Retire():
                self._leaving = True

    def _start(self, run: Run) -> None:
        name = attempt_name(self._name, run.job, run.attempt)
        try:
            marker = self._marker = Marker(name)
        except OSError as error:
            if error.errno in (errno.ENOSPC, errno.EDQUOT):
                self._tell(Declined())
            else:
                # Whoever made the marker owns the attempt; the daemon reads it once we are gone.
                self._leaving = True
            return
        attempt = self._attempt = Attempt(run, name, marker, self._around)
        if self._pane:
            self._pane.begin(run)
        attempt.start(lambda: self._job_environment(attempt))

    def _job_environment(self, attempt: Attempt) -> dict[str, str]:
        run = attempt.run
        if self._environment[0] != run.environment_path:
            with open(run.environment_path, "rb", buffering=0) as file:
                self._environment = (run.environment_path, _environment_decoder.decode(file.read()))
        env = {**self._pane_variables, **self._environment[1]}
        if run.tty:
            env["TERM"] = os.environ.get("TERM", "xterm")
        env["PWD"] = run.cwd
        env["WAVED_SOCKET"] = run.socket
        env["WAVED_JOB"] = str(run.job)
        env[processes.ATTEMPT_VARIABLE] = attempt.name
        return env

    def _ended(self, outcome: Outcome) -> None:
        attempt = self._attempt
        assert attempt
        run, marker = attempt.run, attempt.marker
        # A daemon that is listening commits the outcome itself, which spares a sync here.
        written = marker.add(Record(outcome=outcome), sync=self._link is None)
        self._incomplete_marker = "" if written else marker.path
        self._attempt = self._marker = None
        marker.release()
        # Processes that the job detached must not count as the next job's: leave them to init.
        self._spent |= attempt.left_processes
        self._kept = run.keep and self._pane is not None
        self._last = Ended(
            job=run.job,
            attempt=run.attempt,
            outcome=outcome,
            report=attempt.report,
            next=self._next(),
        )
        self._tell(self._last)
        if self._pane:
            self._pane.end(run, outcome)

    def _next(self) -> Next:
        return "kept" if self._kept else "renewing" if self._spent and not self._leaving else "idle"

    def _release(self) -> None:
        if self._kept:
            self._kept = False
            self._tell(Released(next=self._next()))

    def _signalled(self) -> None:
        for number in set(os.read(self._signals, 4096)):
            attempt = self._attempt
            if number == signal.SIGHUP:
                self._leave("cancelled", "its pane was closed")
            elif number == signal.SIGTERM:
                self._leave("lost", "its runner was told to stop, as at logout or shutdown")
            elif attempt is None:
                if number in (signal.SIGINT, signal.SIGQUIT):
                    self._release()
            elif number == signal.SIGCHLD:
                attempt.reap()
            elif number in (signal.SIGINT, signal.SIGQUIT):
                attempt.stop("cancelled", "Ctrl-C was pressed in its pane")
            elif number == signal.SIGWINCH and attempt.run.tty:
                attempt.resize()

    def _typed(self) -> None:
        try:
            keys = os.read(0, 4096)
        except OSError:
            keys = b""
        if not keys:
            self._loop.forget(0)
            self._leave("cancelled", "its pane was closed")
        elif self._attempt:
            if self._attempt.run.tty:
                self._attempt.type_in(keys)
        elif CTRL_D in keys:
            self._leaving = True
        elif b"\n" in keys or b"\r" in keys:
            self._release()

    def _leave(self, ending: messages.Ending, reason: str) -> None:
        self._leaving = True
        if self._attempt:
            self._attempt.stop(ending, reason)

"""One attempt at a job, from its claim to its outcome."""

import os
import signal
import termios
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any

import psutil
from msgspec import DecodeError, Struct

from waved.core.clock import now_ms
from waved.core.files import sync_path
from waved.core.sanitize import Sanitizer
from waved.runner import processes
from waved.runner.capture import Capture
from waved.runner.feed import Feed
from waved.runner.loop import Loop
from waved.runner.marker import Marker, Record
from waved.runner.messages import Ending, Outcome, Progress, Run
from waved.runner.pane import Pane
from waved.runner.spawn import CANNOT_START, CannotStart, spawn
from waved.runner.termination import ProcessLister, Terminator
from waved_protocol import codec
from waved_protocol.lines import LineSplitter
from waved_protocol.text import printable
from waved_protocol.units import format_duration, format_size

if TYPE_CHECKING:
    from waved.runner.screen import Screen

# How long output may stay open after the command has exited, as with `> >(tee log)`.
STRAGGLER_SECONDS = 2.0
PROGRESS_INTERVAL = 0.02

_report_decoder = codec.Decoder(dict[str, Any])


class Surroundings(Struct):
    """What every attempt of one runner shares."""

    loop: Loop
    pane: Pane | None
    home: int
    null: int
    progressed: Callable[[Progress], None]
    ended: Callable[[Outcome], None]


class Attempt:
    def __init__(self, run: Run, name: str, marker: Marker, around: Surroundings) -> None:
        self.run = run
        self.name = name
        self.report: dict[str, Any] = {}
        self.feed: Feed | None = None
        self.marker = marker
        self.left_processes = False
        # Relative, so that a state directory which replaces this runner's gets none of its output.
        self._stem = run.stem.removeprefix(run.state_prefix)
        self._around = around
        self._loop = around.loop
        self._captures: list[Capture] = []
        self._filters: dict[Capture, Callable[[bytes], bytes]] = {}
        self._reports: int | None = None
        self._report_lines = LineSplitter()
        self._screen: Screen | None = None
        self._pid = self._captured = 0
        self._status: int | None = None
        self._verdict: tuple[Ending, str | None] | None = None
        self._ending_tree = False
        self._terminator: Terminator | None = None
        self._terminal_path: str | None = None
        self._unreported = False
        self._began = time.monotonic()

    def start(self, environment: Callable[[], dict[str, str]]) -> None:
        theirs: list[int] = []
        try:
            descriptors = self._connect_streams(theirs)
            self._pid = spawn(self.run, environment(), descriptors, self._around.home)
        except CannotStart as error:
            self._conclude(Outcome(ending="failed", exit_code=error.exit_code, reason=error.reason))
            return
        except (OSError, ValueError) as error:
            reason = printable(f"cannot prepare the job: {error}", 1000)
            self._conclude(Outcome(ending="failed", exit_code=CANNOT_START, reason=reason))
            return
        finally:
            for descriptor in theirs:
                os.close(descriptor)
        self.marker.add(Record(pid=self._pid, spawned_at=time.time()))
        if self.run.timeout:
            self._loop.after(self.run.timeout, self._time_out)
        if self.run.quiet_for:
            self._loop.after(self.run.quiet_for, self._gone_still)

    def stop(self, ending: Ending, reason: str | None) -> None:
        """End the whole tree. The first reason stands."""
        self._verdict = self._verdict or (ending, reason)
        self._end_tree()

    def abort_job(self, outcome: Outcome) -> None:
        """Kill the job without using the event loop, and complete `outcome`."""
        with suppress(OSError):
            processes.kill_descendants()
            for capture in self._captures:
                capture.sync()
        self._measure_outcome(outcome)

    def _reap_children(self) -> None:
        self.left_processes = True
        try:
            while (child := os.waitpid(-1, os.WNOHANG))[0]:
                if child[0] == self._pid:
                    self._status = os.waitstatus_to_exitcode(child[1])
                    self._loop.cancel(self._time_out, self._gone_still)
        except ChildProcessError:
            self.left_processes = False

    def reap(self) -> None:
        self._reap_children()
        if self._status is None:
            return
        output_closed = all(capture.at_end for capture in self._captures)
        if not self.left_processes or (output_closed and not self._ending_tree):
            self._finish()
        elif self._terminator is None:
            self._terminate_processes(self._list_output_holders, STRAGGLER_SECONDS)

    def progress(self) -> Progress:
        stdout, stderr = self._sizes()
        stdin = self.feed.offset if self.feed else None
        return Progress(
            stdout_bytes=stdout, stderr_bytes=stderr, report=self.report, stdin_bytes=stdin
        )

    def type_in(self, keys: bytes) -> None:
        with suppress(OSError):
            os.write(self._captures[0].source, keys)

    def resize(self) -> None:
        with suppress(OSError, termios.error):
            termios.tcsetwinsize(self._captures[0].source, termios.tcgetwinsize(0))
            if self._screen:
                self._screen.resize(os.get_terminal_size(0))

    def _connect_streams(self, theirs: list[int]) -> list[int]:
        run = self.run
        if run.tty:
            controller, terminal = os.openpty()
            theirs.append(terminal)
            self._terminal_path = os.ttyname(terminal)
            self._capture(controller, "tty" if run.quiet_for else "stdout")
            if run.quiet_for:
                from waved.runner.screen import Screen

                self._screen = Screen(os.get_terminal_size(0))
            self.resize()
            descriptors = [terminal] * 3
        else:
            descriptors = [self._open_stdin(theirs)]
            for stream in ("stdout", "stderr"):
                ours, other = os.pipe()
                theirs.append(other)
                descriptors.append(other)
                self._capture(ours, stream)
        if run.driver:
            self._reports, other = os.pipe()
            theirs.append(other)
            descriptors.append(other)
            os.set_blocking(self._reports, False)
            self._loop.watch(self._reports, self._read_reports)
        return descriptors

    def _open_stdin(self, theirs: list[int]) -> int:
        if self.run.stdin == "none":
            return self._around.null
        if self.run.stdin == "complete":
            theirs.append(os.open(self.run.stdin_path, os.O_RDONLY))
        else:
            other, ours = os.pipe()
            theirs.append(other)
            reason = "its input passed the limit (`max_input` under [jobs] in the configuration)"
            starved = partial(self.stop, "failed", reason)
            self.feed = Feed(self._loop, self.run.stdin_path, ours, self._note_progress, starved)
            self.feed.update(self.run.stdin)
        return theirs[-1]

    def _capture(self, source: int, suffix: str) -> None:
        capture = Capture(source, f"{self._stem}.{suffix}")
        self._captures.append(capture)
        if self._around.pane and not self.run.tty:
            self._filters[capture] = Sanitizer().feed
        self._loop.watch(source, partial(self._readable, capture))

    def _readable(self, capture: Capture) -> None:
        if self._pull(capture):
            self._note_progress()
        elif capture.at_end:
            self._loop.forget(capture.source)
            if self._status is not None:
                self.reap()

    def _pull(self, capture: Capture) -> bool:
        pane, limit = self._around.pane, self.run.output_limit
        try:
            data = capture.pull(limit - self._captured, pane is not None)
        except (OverflowError, OSError) as error:
            capture.at_end, self._captured = True, limit
            reason = (
                f"cannot store its output: {error.strerror}"
                if isinstance(error, OSError)
                else f"its output passed the limit of {format_size(limit)} (`max_output`)"
            )
            self.stop("failed", reason)
            return False
        if data is None:
            return False
        self._captured = sum(each.size for each in self._captures)
        if data and pane:
            pane.show(data, self._filters.get(capture))
            if self._screen and self._screen.feed(data) and self._loop.pending(self._gone_still):
                self._loop.after(self.run.quiet_for or 0, self._gone_still)
        return True

    def _read_reports(self) -> None:
        assert self._reports is not None
        with suppress(BlockingIOError):
            while data := os.read(self._reports, 65536):
                for line in self._report_lines.feed(data):
                    with suppress(DecodeError):
                        self._take_report(_report_decoder.decode(line or b""))
            self._loop.forget(self._reports)

    def _take_report(self, fields: dict[str, Any]) -> None:
        self.report |= fields
        fields.pop("progress", None)
        if fields:
            self.marker.add(Record(report=fields))
        self._note_progress()

    def _note_progress(self) -> None:
        self._unreported = True
        if not self._loop.pending(self._send_progress):
            self._loop.after(0.002, self._send_progress)

    def _send_progress(self) -> None:
        if self._unreported:
            self._unreported = False
            self._around.progressed(self.progress())
            self._loop.after(PROGRESS_INTERVAL, self._send_progress)

    def _sizes(self) -> tuple[int, int]:
        sizes = [capture.size for capture in self._captures if not self._screen] + [0, 0]
        return sizes[0], sizes[1]

    def _time_out(self) -> None:
        self.stop("timed_out", f"it ran for more than {format_duration(self.run.timeout or 0)}")

    def _gone_still(self) -> None:
        if self._screen and self._screen.text():
            self.report["quiet"] = True
            self.stop("succeeded", None)
        else:
            self.stop("failed", "its screen stayed empty")

    def _end_tree(self) -> None:
        if not self._ending_tree:
            self._ending_tree = True
            self._terminate_processes(processes.descendants)

    def _list_output_holders(self) -> list[psutil.Process]:
        """A process with other output, such as a server, is left running."""
        pipes = (processes.get_descriptor_target(capture.source) for capture in self._captures)
        return processes.list_descendants_holding(
            {self._terminal_path} if self._terminal_path else set(pipes)
        )

    def _terminate_processes(self, list_processes: ProcessLister, delay_seconds: float = 0) -> None:
        if self._terminator is None:
            self._terminator = Terminator(self._loop, self.run.kill_grace, self._on_terminated)
        self._terminator.terminate_processes(list_processes, delay_seconds)

    def _on_terminated(self) -> None:
        self._reap_children()
        self._finish()

    def _finish(self) -> None:
        for capture in self._captures:
            while not capture.at_end and self._pull(capture):
                pass
        if self._reports is not None:
            self._read_reports()
        outcome = judge(self._status, self._verdict, self.report.get("reason"))
        try:
            if self._screen:
                text, self._screen = self._screen.text(), None
                self._captures[0].replace(f"{self._stem}.stdout", text.encode())
            if self._captured:
                for capture in self._captures:
                    capture.sync()
                sync_path(os.path.dirname(self._stem))
        except OSError as error:
            outcome.ending, outcome.reason = "failed", f"cannot store its output: {error.strerror}"
        self._conclude(outcome)

    def _measure_outcome(self, outcome: Outcome) -> None:
        outcome.stdout_bytes, outcome.stderr_bytes = self._sizes()
        outcome.duration = round(time.monotonic() - self._began, 6)
        outcome.finished_at = now_ms()

    def _conclude(self, outcome: Outcome) -> None:
        self._measure_outcome(outcome)
        self._loop.cancel(self._time_out, self._gone_still, self._send_progress)
        if self._terminator:
            self._terminator.cancel_timers()
            self._terminator = None
        self._around.ended(outcome)
        for capture in self._captures:
            self._loop.forget(capture.source)
            capture.close()
        if self._reports is not None:
            self._loop.forget(self._reports)
            os.close(self._reports)
        if self.feed:
            self.feed.close()
            # It refers to this attempt, and a runner's collector seldom runs.
            self.feed = None


def judge(status: int | None, verdict: tuple[Ending, str | None] | None, said: object) -> Outcome:
    """The outcome of a wait status, given why the runner ended the job and what a driver said."""
    number = -status if status is not None and status < 0 else None
    exit_code = 128 + number if number else status
    if verdict:
        ending, reason = verdict
        if ending == "succeeded":
            return Outcome(ending=ending)
    elif exit_code == 0:
        ending, reason = "succeeded", None
    elif number:
        ending, reason = "failed", f"ended by signal {number} ({signal.strsignal(number)})"
    else:
        ending, reason = "failed", str(said or f"exit code {exit_code}")
    return Outcome(ending=ending, exit_code=exit_code, signal=number, reason=reason)

"""Runs an agent's turns within one attempt, keeps the raw stream, and reports as it goes."""

import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress

import msgspec

from waved.agents.base import Agent, Launch, Turn
from waved.agents.process import Child
from waved.agents.task import REPORT_KEY, Options, Progress, Report, Usage
from waved.agents.transcript import Transcript, readable
from waved.core.brief import brief
from waved.core.files import remove_file, write_all
from waved.runner.driver import DriverContext
from waved_protocol.units import format_size

STDOUT, STDERR = 1, 2
MAX_REFUSALS = 20
_ANSWER_PAUSE_SECONDS = 0.25
_TALLY_SECONDS = 20


@contextmanager
def _deferred_termination() -> Iterator[None]:
    """The agent gets the signal too. Outliving it for a moment lets its cost be counted."""
    caught: list[int] = []
    previous = signal.signal(signal.SIGTERM, lambda number, _: caught.append(number))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous)
        if caught:
            signal.raise_signal(signal.SIGTERM)


class Session:
    def __init__(
        self, context: DriverContext, agent: Agent, options: Options, progress: Progress
    ) -> None:
        self._context = context
        self._agent = agent
        self._options = options
        self._cap = progress.cap
        self._raw = open(f"{context.stem}.raw", "w+b", buffering=0, opener=_private)  # noqa: SIM115
        self._turn_offset = 0
        # The file system's clock, which is coarser than the system's and dates the agent's edits.
        self._started = os.fstat(self._raw.fileno()).st_ctime_ns
        self._sent = Report()
        self.report = Report(
            folder=os.getcwd(),
            conversation=progress.conversation,
            counted=progress.counted,
            began=progress.began,
            time_zone=os.environ.get("TZ"),
        )
        self.exit_code = 0
        self.send()

    @property
    def dollars_left(self) -> float | None:
        return None if self._cap is None else self._cap - (self.report.used.cost or 0)

    @property
    def out_of_dollars(self) -> bool:
        return self.dollars_left is not None and self.dollars_left <= 0

    def send(self) -> None:
        if self.report != self._sent:
            self._sent = msgspec.structs.replace(self.report)
            self._context.report(**{REPORT_KEY: self.report})

    def say(self, line: str) -> None:
        self._show(f"{line}\n".encode(errors="replace"))

    def _show(self, data: bytes) -> None:
        write_all(STDERR, data)
        self._tell_progress(data)

    def _tell_progress(self, data: bytes) -> None:
        # More than one line, since the very last may hold only escapes.
        lines = data[-2000:].rstrip().rsplit(b"\n", 3)[-3:]
        if last := readable(b"\n".join(lines)).rpartition("\n")[2]:
            self._context.report(progress=brief(last))

    def prepare(self, prompt: str, *, interactive: bool = False) -> Launch:
        """Raises `WavedError` if the prompt cannot reach the agent."""
        turn = Turn(
            options=self._options,
            prompt=prompt,
            stem=self._context.stem,
            conversation=self.report.conversation,
            cap=self.dollars_left,
        )
        launch = (self._agent.launch_interactive if interactive else self._agent.launch)(turn)
        self._write_prompt(launch.stdin or prompt)
        return launch

    def _write_prompt(self, text: str) -> None:
        with open(self.prompt_path, "wb", opener=_private) as file:
            file.write(text.encode(errors="surrogateescape"))

    @property
    def prompt_path(self) -> str:
        return Turn(options=self._options, stem=self._context.stem).prompt_path

    def turn(self, prompt: str, *, final: bool) -> Transcript:
        """Run the agent once. The output of a plain agent's `final` turn goes straight out."""
        launch = self.prepare(prompt)
        before = msgspec.structs.replace(self.report)
        transcript = self._agent.transcript(self._options, before.counted)
        self._turn_offset = self._raw.tell()

        def on_output(data: bytes) -> None:
            if self._raw.tell() + len(data) > self._context.output_limit:
                limit = format_size(self._context.output_limit)
                transcript.fail(f"its output passed the limit of {limit}")
                transcript.hopeless = True
                return
            write_all(self._raw.fileno(), data)
            transcript.feed(data)
            if transcript.verbatim:
                write_all(STDOUT if final else STDERR, data)
                self._tell_progress(data)

        def on_errors(data: bytes) -> None:
            transcript.feed_errors(data)
            if transcript.verbatim:
                self._show(data)

        with _deferred_termination():
            with open(self.prompt_path, "rb") if launch.stdin else nullcontext() as stdin:
                spool = f"{self._context.stem}.spool" if launch.spooled else None
                child = Child(launch.argv, stdin, on_output, on_errors, launch.env, spool)
            while child.exit_code is None:
                if not child.read(_ANSWER_PAUSE_SECONDS if transcript.undecided else None):
                    transcript.release()
                self._take_in(transcript, before)
                if self.out_of_dollars and not transcript.complete:
                    transcript.capped = transcript.hopeless = True
                if transcript.hopeless:
                    child.stop(abruptly=self._agent.forgets_on_sigterm)
            self.exit_code = 0 if child.stopped else child.exit_code
            self._read_summary(launch, transcript)
            transcript.close(child.exit_code)
            self._take_in(transcript, before)
            if transcript.unbilled and transcript.conversation:
                transcript.usage = self._tally(transcript.conversation, before.counted)
                self._take_in(transcript, before)
            remove_file(self.prompt_path)
        return transcript

    def _take_in(self, transcript: Transcript, before: Report) -> None:
        report = self.report
        report.conversation = transcript.conversation or before.conversation
        report.used = before.used.plus(transcript.usage)
        report.counted = before.counted.plus(transcript.usage)
        report.refusals = list(dict.fromkeys(before.refusals + transcript.refusals))[:MAX_REFUSALS]
        if transcript.tool_calls:
            self.mark_begun()
        self.send()
        if text := transcript.take_progress():
            self._show(text.encode(errors="replace"))

    def mark_begun(self) -> None:
        self.report.began = self.report.began or self._started

    def _read_summary(self, launch: Launch, transcript: Transcript) -> None:
        if launch.summary_path:
            with suppress(OSError), open(launch.summary_path, errors="replace") as summary:
                os.unlink(launch.summary_path)
                transcript.feed_summary(summary.read())

    def _tally(self, conversation: str, counted: Usage) -> Usage:
        """Ask an agent that was stopped what it had used."""
        tally = self._agent.transcript(self._options, counted)
        if launch := self._agent.launch_tally(conversation):
            self._write_prompt(launch.stdin or "")
            with suppress(OSError), open(self.prompt_path, "rb") as stdin:
                child = Child(launch.argv, stdin, tally.feed, tally.feed_errors)
                child.kill_after(_TALLY_SECONDS)
                child.wait()
        return Usage() if tally.error else tally.usage

    def write_answer(self, transcript: Transcript) -> None:
        if transcript.verbatim:
            self._raw.seek(self._turn_offset)
            while data := self._raw.read(1024 * 1024):
                write_all(STDOUT, data)
        elif transcript.answer.strip():
            text = transcript.answer.removesuffix("\n") + "\n"
            write_all(STDOUT, text.encode(errors="replace"))


def _private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)

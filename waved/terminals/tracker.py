"""Turns the marks that shells and runners print in a pane into events.

The marks are OSC 133 (`A` a prompt, `C` a command starts, `D[;CODE]` it ended), OSC 7 (the folder)
and OSC 0 or 2 (the title); Wave Terminal has its own number for the first three.

Shell snippets print more marks than there are commands: `D` at the first prompt and after an
empty line, every mark twice when two snippets are loaded, and, from a bash DEBUG trap, `C` for the
prompt's own hooks. What tells these apart is the text around them: no command can start or end
until a line has been entered.
"""

import asyncio
import contextlib
import os
import re
import time
from typing import Literal, NamedTuple
from urllib.parse import unquote_to_bytes

from waved.core.osc import Osc, OscScanner
from waved.core.plain_text import plain_text
from waved.terminals.pane_state import PaneState

MAX_COMMAND_OUTPUT = 1024 * 1024
# Lines typed ahead may have been read by the command before them. If so, no command follows.
TYPEAHEAD_GRACE = 0.4
# A shell reads them only once its prompt is drawn. That follows the mark, unless it is empty.
PROMPT_GRACE = 5.0

_TAIL_BYTES = 96
_PROMPT_ENDINGS = ("$ ", "# ", "% ", "> ", "\u276f ")
_PROMPT_LINE = re.compile(r"^(?:\S*|\[.*\])[$#%>\u276f] (?! )", re.MULTILINE)
_WAVE_OSC = 16162
_WAVE_EXIT_CODE = re.compile(rb'\{"exitcode": *(-?\d+)\}')
_PERCENT_ENCODED = re.compile(rb"(?:[!-$&-~\x80-\xff]|%[0-9A-Fa-f]{2})*")
_JOB = re.compile(rb";waved_job=(\d{1,18})(?:;|$)")
_EXIT_CODE = re.compile(rb"D;(-?\d{1,10})(?:;|$)")
# zsh and fish cover a missing final newline with a sign and a row of spaces.
_PARTIAL_LINE_SIGN = re.compile(
    rb"(?:\x1b\[[0-9;]*m)+(?:[%#]|\xe2\x8f\x8e|\xc2\xb6)(?:\x1b\[[0-9;]*m|\x1b\(B)* {8}"
)


class PaneEvent(NamedTuple):
    type: str
    fields: dict[str, object]


class LastCommand(NamedTuple):
    text: str
    exit_code: int | None
    running: bool
    complete: bool
    """False if its start was not seen, output was lost, or only the newest 1 MiB is here."""


class PaneTracker:
    """One pane. Pass `PaneState(phase="new")` if it is watched from its first byte."""

    def __init__(self, state: PaneState | None = None) -> None:
        self.state = state or PaneState()
        self._scanner = OscScanner(self.state.held)
        self._output: bytearray | None = None
        self._output_complete = False
        self._reported_cwd: str | None = None
        self.lines_since_command = 0
        self._closed = False
        self._changed = asyncio.Event()
        self._stirred_at = time.monotonic()

    @property
    def busy(self) -> bool:
        """Whether a command runs, or a line passed to `sent` has not come back to a prompt."""
        return self.state.phase == "running" or self._lines_to_come() > 0

    @property
    def outcome(self) -> int | None:
        """The exit code for one who has waited; none if what was sent ran no command."""
        return None if self.busy or self.state.unanswered else self.state.exit_code

    def _lines_to_come(self) -> int:
        return 0 if self._grace_left() == 0 else self.state.awaited_lines

    def _grace_left(self) -> float | None:
        """How much longer lines typed ahead may take to start; `None` if there are none."""
        state = self.state
        if not state.typed_ahead:
            return None
        grace = PROMPT_GRACE if state.phase == "prompt" and not state.tail else TYPEAHEAD_GRACE
        return max(0, self._stirred_at + grace - time.monotonic())

    def _stir(self) -> None:
        self._stirred_at = time.monotonic()
        self._changed.set()

    @property
    def sure(self) -> bool:
        """Whether `busy` can be believed, and a mark will come when that changes."""
        return self.state.integrated and not self.state.marks_lost

    def found_idle(self) -> None:
        """While not `sure`, the pane's processes have shown that its shell waits for input."""
        state = self.state
        state.phase, state.exit_code, state.marks_lost = "unknown", None, False
        state.awaited_lines, state.typed_ahead = 0, False
        self._changed.set()

    def scan(self, data: bytes) -> list[bytes | Osc]:
        pieces = self._scanner.feed(data)
        self.state.held = self._scanner.held
        return pieces

    def feed(self, data: bytes) -> list[PaneEvent]:
        """Take the pane's next output, and return the events in it."""
        return self.apply(self.scan(data))

    def apply(self, pieces: list[bytes | Osc]) -> list[PaneEvent]:
        """`feed`, for output that has been through `scan` already."""
        events: list[PaneEvent] = []
        for piece in pieces:
            if isinstance(piece, bytes):
                self._text(piece)
            elif piece.code in (133, _WAVE_OSC):
                self._mark(_WAVE_EXIT_CODE.sub(rb"\1", piece.data), events)
                self._stir()
            elif piece.code == 7 and (cwd := _folder(piece.data)) not in (None, self.state.cwd):
                self.state.cwd = cwd
                events.append(self._event("cwd_changed", cwd=cwd))
            elif piece.code in (0, 2):
                events += self.retitle(piece.data.decode(errors="replace"))
        return events

    def seed(self, cwd: str | None = None, title: str | None = None) -> None:
        """Fill in, without events, what the terminal knew before the pane was watched."""
        if self.state.cwd is None and cwd:
            self.state.cwd = _folder(cwd.encode())
        if self.state.title is None and title:
            self.state.title = title

    def expect_end(self, cwd: str | None, unseen: bool = False) -> None:
        """The terminal reports an end of a command in `cwd`; `unseen` if its output was lost."""
        self._reported_cwd = _folder(cwd.encode()) if cwd and cwd != self.state.cwd else cwd
        if unseen and cwd and self.state.phase == "new":
            self.state.phase = "unknown"  # Before its first prompt, a pane has no folder.
        self.seed(cwd)

    def retitle(self, title: str) -> list[PaneEvent]:
        if title == self.state.title:
            return []
        self.state.title = title
        return [self._event("title_changed", title=title)]

    def lost(self) -> None:
        """Some output never arrived, so the next end of a command is taken at its word."""
        self._scanner.held = self.state.held = b""
        self.state.marks_lost = self.busy
        self._changed.set()
        self._skip_text()

    def apply_without_text(self, mark: Osc) -> list[PaneEvent]:
        """Take a mark that the terminal reported although the output around it was lost."""
        self._skip_text()
        return self.apply([mark])

    def _skip_text(self) -> None:
        state = self.state
        state.tail = b""
        self._output_complete = self._output_complete and state.phase != "running"
        state.entered, state.doubtful, state.line_was_empty = True, False, False
        if state.phase not in ("running", "new"):
            state.phase = "unknown"

    def sent(self, data: bytes) -> None:
        """Call just before typing `data` into the pane, so that `idle` waits for its result."""
        if lines := len(re.findall(rb"\r\n?|\n", data)):
            state = self.state
            # The end of a command that a person started is not the end of these lines.
            before = self._lines_to_come() or (state.phase == "running" and not state.doubtful)
            state.awaited_lines, state.typed_ahead, state.unanswered = before + lines, False, True
            self._changed.set()

    def close(self) -> None:
        """The pane is gone: whoever waits in `idle` returns."""
        self._closed = True
        self._changed.set()

    async def idle(self, or_unsure: bool = False) -> None:
        """Return once the pane is not `busy`. Unless it is `sure`, that may be never."""
        while self.busy and not self._closed and (self.sure or not or_unsure):
            self._changed.clear()
            grace = None if self.state.phase == "running" else self._grace_left()
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._changed.wait(), grace)
        if not self.busy:
            self.state.awaited_lines, self.state.typed_ahead = 0, False

    def last_command(self) -> LastCommand | None:
        """The output of the running command, else of the last; `None` if none was seen."""
        if self._output is None:
            return None
        running = self.state.phase == "running"
        last_line = self._output.rfind(b"\n") + 1
        sign = _PARTIAL_LINE_SIGN.search(self._output[last_line : last_line + 4096])
        output = self._output[: last_line + sign.start()] if sign else self._output
        exit_code = None if running else self.state.exit_code
        return LastCommand(plain_text(bytes(output)), exit_code, running, self._output_complete)

    def _event(self, event_type: str, **fields: object) -> PaneEvent:
        fields["job"] = self.state.job
        return PaneEvent(event_type, {k: v for k, v in fields.items() if v is not None})

    def _text(self, text: bytes) -> None:
        state = self.state
        state.entered = state.entered or b"\n" in text
        if state.phase != "running":
            self._text_between_commands(text)
            return
        self._confirm_start()
        if self._output is None:
            self._output = bytearray()
        self._output += text
        if len(self._output) > MAX_COMMAND_OUTPUT:
            del self._output[:-MAX_COMMAND_OUTPUT]
            self._output_complete = False

    def _text_between_commands(self, text: bytes) -> None:
        state = self.state
        if not state.tail:
            self._stir()
        recent = state.tail + text
        state.tail = recent[-_TAIL_BYTES:]
        if lines := text.count(b"\n"):
            self.lines_since_command += lines
            line = recent[: recent.rindex(b"\n")][-_TAIL_BYTES:].rstrip(b"\r").rpartition(b"\r")[2]
            state.line_was_empty = plain_text(line).endswith(_PROMPT_ENDINGS)
        if state.phase == "new" and _PROMPT_LINE.search(plain_text(recent)):
            state.phase = "unknown"  # A shell that does not mark its prompts.

    def _mark(self, mark: bytes, events: list[PaneEvent]) -> None:
        self.state.integrated, self.state.marks_lost = True, False
        job = int(match[1]) if (match := _JOB.search(mark)) else None
        if mark.startswith(b"A"):
            self._prompt()
        elif mark.startswith(b"C"):
            self._start(job, certain=b";waved" in mark)
        elif mark.startswith(b"D"):
            self._finish(int(match[1]) if (match := _EXIT_CODE.match(mark)) else None, job, events)

    def _prompt(self) -> None:
        state = self.state
        if state.phase == "running" or (state.phase == "prompt" and state.entered):
            self._line_done()
        elif state.phase == "unknown":
            state.typed_ahead = state.awaited_lines > 0
        self._begin_line("prompt")

    def _begin_line(self, phase: Literal["prompt", "finished"]) -> None:
        state = self.state
        state.phase, state.job, state.tail = phase, None, b""
        state.entered = state.line_was_empty = state.doubtful = False

    def _start(self, job: int | None, certain: bool) -> None:
        """Our own snippet's and runners' marks are `certain`: they never come without a command."""
        state = self.state
        if not certain:
            if state.phase == "running":
                self._confirm_start()
                return
            if state.phase == "new" or (state.phase == "prompt" and not state.entered):
                return
        # After an end with no line since, this is most likely a prompt hook of a second snippet.
        hook = state.phase == "finished" and not state.entered
        state.doubtful = True
        state.phase, state.job, state.command_cwd = "running", job, state.cwd
        state.marks_starts, state.typed_ahead = True, False
        if certain or not (hook or state.line_was_empty):
            self._confirm_start()

    def _confirm_start(self) -> None:
        if self.state.doubtful:
            self.state.doubtful = False
            self._output, self._output_complete = bytearray(), True
            self.lines_since_command = 0

    def _finish(self, exit_code: int | None, job: int | None, events: list[PaneEvent]) -> None:
        state = self.state
        reported, self._reported_cwd = self._reported_cwd, None
        if job is not None:
            state.job, ran = job, True
        elif state.phase == "running":
            # A DEBUG trap's snippet reports no code, so an end that has one follows a command.
            ran = not state.doubtful or exit_code is not None
        elif state.phase == "unknown":
            ran = not state.line_was_empty
        else:
            # Where starts are not marked, an end is all that there is to go by.
            due = state.phase == "finished" or (state.phase == "prompt" and state.entered)
            ran = due and not (state.marks_starts or state.line_was_empty)
        if ran:
            if state.phase == "running":
                self._confirm_start()
            else:
                state.command_cwd = state.cwd
                self._output, self._output_complete = bytearray(), False
            if reported and reported != state.cwd:
                # A move was missed here, so whichever folder the prompt names is news.
                state.command_cwd, state.cwd = reported, None
            state.command_cwd = state.command_cwd or reported
            state.exit_code, state.unanswered = exit_code, False
            events.append(
                self._event("command_finished", cwd=state.command_cwd, exit_code=exit_code)
            )
        elif exit_code is not None and not state.entered and state.exit_code is None:
            self._add_exit_code(exit_code, events)
        if state.phase != "new" and (ran or state.entered):
            self._line_done()
        self._begin_line("finished")

    def _add_exit_code(self, exit_code: int, events: list[PaneEvent]) -> None:
        """A second snippet knows the code that the first did not report."""
        for event in reversed(events):
            if event.type == "command_finished":
                event.fields["exit_code"] = self.state.exit_code = exit_code
                return

    def _line_done(self) -> None:
        self.state.awaited_lines = max(self.state.awaited_lines - 1, 0)
        self.state.typed_ahead = self.state.awaited_lines > 0


def _folder(url: bytes) -> str | None:
    """The path in an OSC 7. Some snippets percent-encode it and some, like traa.sh's, do not."""
    if not url.startswith(b"/"):
        _, slash, rest = url.partition(b"://")[2].partition(b"/")
        url = slash + rest
    if b"%" in url and _PERCENT_ENCODED.fullmatch(url) and not os.path.isdir(url):
        url = unquote_to_bytes(url)
    return url.decode(errors="replace") or None

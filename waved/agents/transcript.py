"""Reads one run of an agent, with no I/O: bytes in; progress and a truthful outcome out."""

import json
import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Any, ClassVar

import msgspec

from waved.agents import limits, shell_text
from waved.agents.task import Limit, Options, Usage
from waved.core.brief import brief
from waved.core.plain_text import plain_text
from waved.core.sanitize import Sanitizer
from waved_protocol.lines import LineSplitter
from waved_protocol.messages.delegation_record import Refusal
from waved_protocol.text import printable

Event = dict[str, Any]

ERROR_CHARS = 500
LAST_ERRORS = 3
_TELLING_INPUTS = ("command", "file_path", "filePath", "notebook_path", "pattern", "path", "url")


_MISSING = re.compile(
    r"no (?:conversation|rollout) found|error resuming session|session not found", re.I
)
_MISSHAPEN = (ValueError, LookupError, TypeError, AttributeError, RecursionError, OverflowError)


def _well_typed(value: object) -> bool:
    try:
        return msgspec.json.decode(msgspec.json.encode(value), type=type(value)) == value
    except (msgspec.MsgspecError, *_MISSHAPEN):
        return False


# What passes from the agent's output to the daemon, or into the agent's next command line.
_CHECKED: dict[str, Callable[[Any], object]] = {
    "conversation": lambda value: isinstance(value, str) and re.fullmatch(r"\w[\w.:-]*", value),
    "answer": lambda value: isinstance(value, str),
    "usage": _well_typed,
    "limit": _well_typed,
}


def readable(output: bytes) -> str:
    """As a terminal would show it: programs colour their errors and redraw their progress."""
    return plain_text(Sanitizer().feed(output + b"\n")).rstrip()


def describe_input(arguments: Event) -> str:
    """What a person would want to know of a tool call."""
    for key in (*_TELLING_INPUTS, "query", "description"):
        if isinstance(arguments.get(key), str):
            return str(arguments[key])
    return json.dumps(arguments, ensure_ascii=False) if arguments else ""


class Transcript:
    """The reader of an agent whose standard output is its answer, and the base of the others."""

    verbatim: ClassVar[bool] = True
    """Whether the answer is the output itself. If so, `answer` holds only its beginning."""
    noise: ClassVar[re.Pattern[str] | None] = None
    """Lines of standard error that say nothing about the task."""

    def __init__(self, options: Options, counted: Usage) -> None:
        self.options = options
        self.counted = counted
        self.conversation: str | None = None
        self.answer = ""
        self.usage = Usage()
        """Of this run alone."""
        self.tool_calls = 0
        self.refusals: list[Refusal] = []
        self.edit_refusal: Refusal | None = None
        self.error: str | None = None
        self.limit: Limit | None = None
        self.complete = False
        """Whether the event that ends a run has come."""
        self.capped = False
        self.hopeless = False
        """The agent is retrying what will not work, and should be stopped."""
        self.unbilled = False
        """A model has been asked, and the cost has not been told."""
        self._shown: list[str] = []
        self._error_lines = LineSplitter(64 * 1024)
        self._last_errors: deque[str] = deque(maxlen=LAST_ERRORS)

    def feed(self, data: bytes) -> None:
        if len(self.answer) <= limits.MAX_NOTICE_CHARS:
            self.answer = (self.answer + data.decode(errors="replace")).lstrip()

    def feed_errors(self, data: bytes) -> None:
        lines = self._error_lines.feed(data)
        if self.verbatim:
            # They are shown as they come, so only the last need be read, however many there are.
            last = list(islice(self._telling(reversed(lines)), LAST_ERRORS))
            self._last_errors.extend(reversed(last))
            return
        for line in self._telling(lines):
            self._last_errors.append(line)
            self.read_error_line(line)

    def _telling(self, lines: Iterable[bytes | None]) -> Iterator[str]:
        for line in map(readable, filter(None, lines)):
            if line and not (self.noise and self.noise.search(line)):
                yield line

    def read_error_line(self, line: str) -> None:
        pass

    def feed_summary(self, text: str) -> None:
        """Take in the file that `Launch.summary_path` names."""
        self._digest(text)

    def read(self, event: Event) -> None:
        """Take in one JSON object of the agent's. It may trust the shape, and raise."""

    def _digest(self, text: str) -> bool:
        """False for a wrapper's banner, or an event that a newer version shapes differently."""
        before = {name: getattr(self, name) for name in _CHECKED}
        try:
            self.read(json.loads(text))
        except _MISSHAPEN:
            return False
        finally:
            for name, value in before.items():
                now = getattr(self, name)
                if now is not value and not _CHECKED[name](now):
                    setattr(self, name, value)
        return True

    @property
    def undecided(self) -> bool:
        """Whether text is held back, since it may turn out to be the answer."""
        return False

    def release(self) -> None:
        """Show what was held back."""

    def take_progress(self) -> str:
        text, self._shown = "".join(self._shown), []
        return text

    def close(self, exit_code: int) -> None:
        """Settle `error` and `limit`. A negative code is a signal."""
        self.feed_errors(b"\n")
        last_words = [self.error or "", *list(self._last_errors)[-1:]]
        if exit_code and not self.error:
            how = f"exit code {exit_code}" if exit_code > 0 else f"signal {-exit_code}"
            said = " ".join(self._last_errors)
            self.fail(f"it ended with {how}" + (f": {said}" if said else ""))
        if self.verbatim and len(self.answer) <= limits.MAX_NOTICE_CHARS:
            last_words.append(self.answer)
        from_model = self.usage.tokens.output and not self.error
        notice = self.answer if limits.is_limit_notice(self.answer) and not from_model else ""
        if self.error or not self.answer:
            notice = notice or next(filter(limits.is_limit_error, last_words), "")
        if notice and not self.limit:
            self.limit = Limit(brief(notice, ERROR_CHARS))

    @property
    def conversation_missing(self) -> bool:
        """Whether it could not find the conversation that it was to continue."""
        return not self.tool_calls and bool(_MISSING.search(self.error or ""))

    def fail(self, message: str, status: object = None) -> None:
        """`status` is that of the model's API, where the agent tells it."""
        self.error = brief(message, ERROR_CHARS)
        if status == 429:
            self.limit = self.limit or Limit(self.error)
        elif status in (401, 403):
            self.error = f"its key or login was refused (HTTP {status}): {self.error}"


class EventTranscript(Transcript):
    """The reader of an agent that prints one JSON event per line. Subclasses write `read`."""

    verbatim = False
    edit_tools: ClassVar[tuple[str, ...]] = ()
    shell_tool: ClassVar[str] = ""

    def __init__(self, options: Options, counted: Usage) -> None:
        super().__init__(options, counted)
        self._lines = LineSplitter()
        self._held = ""
        self._mid_line = False
        self._streamed = False
        self._stray = ""
        """The last line that was no event."""

    def feed(self, data: bytes) -> None:
        for line in self._lines.feed(data):
            if not line or line.isspace():
                continue
            text = line.decode(errors="replace")
            if self._digest(text):
                self._streamed = True
            else:
                self._stray = brief(text)
                self.show(self._stray)

    def read_error_line(self, line: str) -> None:
        self.show(brief(line, ERROR_CHARS))

    @property
    def undecided(self) -> bool:
        return bool(self._held) and not self.complete

    def release(self) -> None:
        if self._held:
            self._shown.append("\n".join(map(printable, self._held.expandtabs(4).split("\n"))))
            self._mid_line = not self._held.endswith("\n")
            self._held = ""

    def say(self, text: str, *, whole: bool = True) -> None:
        """The agent's words: a whole message, or the next piece of one."""
        if whole:
            self.release()
            self.answer, self._held = text, text.strip() and text.strip() + "\n"
        else:
            self.answer += text
            self._held += text

    def show(self, line: str) -> None:
        if not self.complete:
            self.release()
        self._shown.append("\n" * self._mid_line + printable(line) + "\n")
        self._mid_line = False

    def call(self, tool: str, detail: str) -> None:
        self.tool_calls += 1
        self.show(f"> {tool} {brief(detail)}".rstrip())

    def refuse(self, tool: str, detail: str) -> None:
        shell = tool == self.shell_tool
        edits = tool in self.edit_tools or (shell and shell_text.writes_files(detail))
        if self.options.access == "full":
            mend = "a change to the agent's own settings"
        elif edits and self.options.access == "read":
            mend = "--access edit"
        else:
            mend = self.mend_for_command(detail) if shell else self.mend_for_tool(tool)
        refusal = Refusal(printable(tool), brief(detail), brief(mend))
        self.refusals.append(refusal)
        if edits:
            self.edit_refusal = refusal
        self.show(f"! {refusal.tool} was refused; {refusal.mend} would allow it")

    def mend_for_command(self, command: str) -> str:
        missing = [name for name in shell_text.programs(command) if name not in self.options.allow]
        return " ".join(f"--allow {name}" for name in missing) or "--access full"

    def mend_for_tool(self, tool: str) -> str:
        return "--access full"

    def close(self, exit_code: int) -> None:
        self.feed(b"\n")
        if not self.complete:
            self.release()
            self.answer = ""
            if self._stray and not self._streamed and not self.error:
                self._fail_in_plain_text(exit_code)
            elif not exit_code and not self.error:
                self.fail("its output stopped before the end of the run")
        super().close(exit_code)
        if self._mid_line:
            self._shown.append("\n")

    def _fail_in_plain_text(self, exit_code: int) -> None:
        """Without events, nothing tells an answer from an error or from work that was refused."""
        self._last_errors.append(self._stray)
        if not exit_code:
            self.fail(
                "it printed no JSON events, so check that no wrapper or argument changes its "
                f"output format; it said: {self._stray}"
            )

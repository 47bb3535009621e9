"""What a runner shows in its pane. The pane is a view: a slow one loses text, never the job."""

import os
import termios
import tty
from collections import deque
from collections.abc import Callable
from contextlib import suppress

from waved.runner.loop import Loop
from waved.runner.messages import Outcome, Run
from waved_protocol.text import printable
from waved_protocol.units import format_duration

BACKLOG_BYTES = 128 * 1024
# Nobody reads faster, and it spares the terminal the parsing.
BYTES_PER_SECOND = 512 * 1024
PAUSE_AFTER_BYTES = 1024
SKIPPED = (
    b"\x18\x1b[0m\r\n\x1b[2m[... some output is not shown here; the job keeps all of it]\x1b[0m\r\n"
)
ALTERNATE_SCREEN = "\x1b[?1049h"
# Undoes what a program that had the terminal to itself may have left switched on.
SOFT_RESET = (
    "\x18\x1b[?1049l\x1b[?25h\x1b[?1l\x1b[?1000l\x1b[?1002l\x1b[?1003l\x1b[?1004l\x1b[?2004l"
)

Filter = Callable[[bytes], bytes]


class Pane:
    def __init__(self, loop: Loop) -> None:
        self._loop = loop
        # Opened anew, since making the inherited descriptor non-blocking would affect its sharers.
        self._fd = os.open(os.ttyname(0), os.O_WRONLY | os.O_NONBLOCK | os.O_NOCTTY)
        self._backlog: deque[tuple[bytes, Filter | None]] = deque()
        self._backlog_bytes = 0
        self._skipped = False
        self._writing = b""
        self._alternate = False
        self._line_is_open = False
        tty.setcbreak(0)
        self._usual_mode = termios.tcgetattr(0)

    def greet(self, alternate_screen: bool) -> None:
        self._alternate = alternate_screen
        if alternate_screen:
            self._say(f"{ALTERNATE_SCREEN}\x1b[H\x1b[2J")
        self._say("\x1b]2;waved\x07\x1b[2mwaved runs jobs here. Ctrl-C cancels one.\x1b[0m\r\n")

    def begin(self, run: Run) -> None:
        title = printable(f"job {run.job}: {run.title}", 200)
        self._say(f"\x1b[1m{title}\x1b[0m\r\n\x1b]133;C;waved_job={run.job}\x07\x1b]2;{title}\x07")
        if run.tty:
            with suppress(termios.error):
                tty.setraw(0, termios.TCSANOW)

    def end(self, run: Run, outcome: Outcome) -> None:
        if run.tty:
            with suppress(termios.error):
                termios.tcsetattr(0, termios.TCSANOW, self._usual_mode)
            self._say(SOFT_RESET + ALTERNATE_SCREEN * self._alternate)
        words = [f"job {run.job} {outcome.ending}", format_duration(outcome.duration or 0)]
        words += [printable(outcome.reason, 300)] if outcome.reason else []
        words += ["press Enter to free this pane"] if run.keep else []
        colour = 32 if outcome.ending == "succeeded" else 31
        code = "" if outcome.exit_code is None else outcome.exit_code
        newline = "\r\n" * self._line_is_open
        self._line_is_open = False
        self._say(
            f"\x1b[0m\x1b]133;D;{code};waved_job={run.job}\x07"
            f"{newline}\x1b[{colour}m{' · '.join(words)}\x1b[0m\r\n"
        )

    def show(self, data: bytes, keep_harmless: Filter | None) -> None:
        """Filtering waits until the pane can take the text, so what is skipped costs nothing."""
        self._line_is_open = not data.endswith(b"\n")
        if len(data) >= BACKLOG_BYTES // 2:
            data, self._skipped = data[-BACKLOG_BYTES // 2 :], True
        self._add(data, keep_harmless)

    def _say(self, text: str) -> None:
        self._add(text.encode(), None)

    def _add(self, data: bytes, keep_harmless: Filter | None) -> None:
        self._backlog.append((data, keep_harmless))
        self._backlog_bytes += len(data)
        while self._backlog_bytes > BACKLOG_BYTES:
            self._backlog_bytes -= len(self._backlog.popleft()[0])
            self._skipped = True
        if not self._loop.pending(self._wake):
            self._wake()

    def _wake(self) -> None:
        self._loop.watch(self._fd, self.flush, writing=True)

    def flush(self) -> None:
        if not self._writing:
            shown = [clean(data) if clean else data for data, clean in self._backlog]
            self._writing = SKIPPED * self._skipped + b"".join(shown)
            self._backlog.clear()
            self._backlog_bytes, self._skipped = 0, False
        try:
            written = os.write(self._fd, self._writing)
        except BlockingIOError:
            return
        except OSError:
            written = len(self._writing)
        self._writing = self._writing[written:]
        if written >= PAUSE_AFTER_BYTES:
            self._loop.after(written / BYTES_PER_SECOND, self._wake)
        if written >= PAUSE_AFTER_BYTES or not (self._writing or self._backlog):
            self._loop.forget(self._fd)

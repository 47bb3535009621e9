"""The text protocol of tmux's control mode, without I/O.

A command is one line. tmux answers each with a block, in order, and sends notifications between
the blocks. A block's lines are not escaped, so only the exact echo of its first line ends it.
"""

import os
import re
from typing import NamedTuple

from waved_protocol.errors import WavedError
from waved_protocol.lines import LineSplitter

_OUTPUT = re.compile(rb"%(\d{1,10}) \d[^:]*: ((?:[^\\]++|\\[0-3][0-7]{2})*+)")
_ESCAPES = [chr(n) if 32 <= n < 127 and n not in b'"$\\~' else f"\\{n:03o}" for n in range(256)]
# tmux passes a run of `#` before `[` through unchanged, for the status line to read as a style.
_EXPANDED_HASH = re.compile(r"#(?!#*\[)")


class Reply(NamedTuple):
    lines: list[bytes]
    failed: bool


class Output(NamedTuple):
    pane: int
    data: bytes


class Notification(NamedTuple):
    name: str
    rest: bytes


class ControlParser:
    def __init__(self) -> None:
        self._lines = LineSplitter()
        self._guard: bytes | None = None
        self._body: list[bytes] = []

    def feed(self, data: bytes) -> list[Reply | Output | Notification]:
        """Return what `data` completes. Blocks that answer no line of ours are left out."""
        messages: list[Reply | Output | Notification] = []
        for line in self._lines.feed(data):
            assert line is not None
            name, _, rest = line.partition(b" ")
            if self._guard is not None:
                if rest == self._guard and name in (b"%end", b"%error"):
                    # The commands of the user's hooks get blocks too, with the flag 0.
                    if rest.endswith(b" 1"):
                        messages.append(Reply(self._body, name == b"%error"))
                    self._guard, self._body = None, []
                else:
                    self._body.append(line)
            elif name == b"%extended-output":
                if match := _OUTPUT.fullmatch(rest):
                    # Only octal escapes occur, and both codecs map other bytes to themselves.
                    output = match[2].decode("unicode_escape").encode("latin-1")
                    messages.append(Output(int(match[1]), output))
            elif name == b"%begin":
                self._guard = rest
            elif name.startswith(b"%"):
                messages.append(Notification(name[1:].decode(errors="replace"), rest))
        return messages


def command_line(*words: str) -> bytes:
    """A command whose every word arrives as it is: no variable, `~`, `;` or brace is read."""
    if any("\0" in word for word in words):
        raise WavedError("bad_request", "tmux cannot take text that holds a NUL character")
    quoted = (os.fsencode(word).decode("latin-1").translate(_ESCAPES) for word in words)
    return (" ".join(f'"{word}"' for word in quoted) + "\n").encode()


def literal(text: str) -> str:
    """`text` for an argument that tmux expands as a format, where `#(…)` would run a command."""
    return _EXPANDED_HASH.sub("##", text)


def status_literal(text: str) -> str:
    """`text` for the status line: it is read as a time, then as a format, then for styles."""
    return literal(text.replace("#", "##")).replace("%", "%%")

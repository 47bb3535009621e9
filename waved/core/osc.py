"""Finds operating system commands (OSC) in a terminal's output, however it is split."""

import re
from typing import NamedTuple

# Titles and folders are far shorter. Clipboard contents and images are longer, and of no use here.
MAX_OSC_BYTES = 16 * 1024

_START = b"\x1b]"
# BEL and ESC \ end a command. CAN, SUB and any other escape abandon it, as in a real terminal.
_END = re.compile(rb"[\x07\x18\x1a]|\x1b\\|(?=\x1b[^\\])")
_TERMINATORS = (b"\x07", b"\x1b\\")


class Osc(NamedTuple):
    code: int
    data: bytes


class OscScanner:
    """Splits a stream into commands and the bytes between them, in bounded memory.

    `held` is the unfinished sequence that the next `feed` continues. A scanner made with
    another's `held` carries on where that one stopped.
    """

    def __init__(self, held: bytes = b"") -> None:
        self.held = held

    def feed(self, data: bytes) -> list[bytes | Osc]:
        """Return what `data` completes, in order. Malformed and oversized commands are dropped."""
        data, self.held = self.held + data, b""
        pieces: list[bytes | Osc] = []
        position = 0
        while (start := data.find(_START, position)) >= 0:
            if start > position:
                pieces.append(data[position:start])
            end = _END.search(data, start + 2)
            if end is None:
                self.held = data[start:]
                if len(self.held) > MAX_OSC_BYTES + 1:
                    # No number follows the introducer, so this will be dropped when it ends.
                    self.held = _START + b"-" + data[-1:]
                return pieces
            if end[0] in _TERMINATORS and end.start() - start <= MAX_OSC_BYTES:
                code, _, rest = data[start + 2 : end.start()].partition(b";")
                if code.isdigit() and len(code) < 10:
                    pieces.append(Osc(int(code), rest))
            position = end.end()
        text = data[position:]
        if text.endswith(b"\x1b"):
            text, self.held = text[:-1], b"\x1b"
        if text:
            pieces.append(text)
        return pieces

"""JSON lines with the standard library alone, for clients that must start fast."""

import json

PROTOCOL_VERSION = 1
MAX_LINE_BYTES = 16 * 1024 * 1024
END_OF_REPLAY = b'{"end":true}\n'


def encode_line(message: object) -> bytes:
    """Encode as ASCII, so that bytes which were not UTF-8 travel as `\\udcXX` escapes."""
    return json.dumps(message, separators=(",", ":"), allow_nan=False).encode() + b"\n"


class LineSplitter:
    """Cuts a byte stream into lines, in bounded memory if given a limit."""

    def __init__(self, limit: float = float("inf")) -> None:
        self._limit = limit
        self._partial = bytearray()
        self._discarding = False

    def feed(self, data: bytes) -> list[bytes | None]:
        """Return the lines completed by `data`, without their newlines.

        `None` stands for a line past the limit. It comes as soon as the limit is passed, and
        the rest of that line is dropped.
        """
        *pieces, rest = data.split(b"\n")
        if pieces and self._discarding:
            self._discarding = False
            del pieces[0]
        elif pieces and self._partial:
            pieces[0] = bytes(self._partial) + pieces[0]
            self._partial.clear()
        lines = [piece if len(piece) <= self._limit else None for piece in pieces]
        if rest and not self._discarding:
            self._partial += rest
            if len(self._partial) > self._limit:
                self._partial.clear()
                self._discarding = True
                lines.append(None)
        return lines

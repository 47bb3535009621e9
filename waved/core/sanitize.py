"""Lets a job's output be shown in a pane without letting it command the terminal."""

import codecs
import re

MAX_HELD_CHARS = 4096

_STRING = r"\x1b[\]PX^_k][^\x07\x1b]*"
# Colours, cursor movement and erasing are kept. Queries would be answered into the pane's input,
# OSC and DCS would forge events or reach the clipboard, and modes would outlast the job.
_KEPT = r"\x1b\[[0-9;:]*[A-HJKm]"
_DROPPED = (
    rf"{_STRING}(?:\x07|\x1b\\)|\x1b\[[0-?]*[ -/]*[@-~]|\x1b[ -/]*[0-~]"
    r"|[\x00-\x07\x0b\x0c\x0e-\x1f\x7f-\x9f]"
)
_CONTROL = re.compile(rf"({_KEPT})|{_DROPPED}")
_UNFINISHED = re.compile(rf"(?:{_STRING}\x1b?|\x1b\[[0-?]*[ -/]*|\x1b[ -/]*)\Z")


class Sanitizer:
    """Filters one stream, however it is split."""

    def __init__(self) -> None:
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._held = ""

    def feed(self, data: bytes) -> bytes:
        text, self._held = self._held + self._decoder.decode(data), ""
        if unfinished := _UNFINISHED.search(text, max(0, len(text) - MAX_HELD_CHARS)):
            text, self._held = text[: unfinished.start()], unfinished[0]
        return _CONTROL.sub(r"\1", text).encode()

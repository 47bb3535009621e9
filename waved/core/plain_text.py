"""Terminal output as the text that a reader would see."""

import re

_ESCAPES = re.compile(
    rb"\x1b(?:\[[0-?]*[ -/]*[@-~]|[PX^_k][^\x1b]*\x1b\\|[ -/]*[0-~])"
    rb"|[\x00-\x07\x0b\x0c\x0e-\x1f\x7f]"
)
_ERASE_LINE = re.compile(rb"\r\x1b\[[02]?K|\x1b\[2K\r")


def plain_text(output: bytes) -> str:
    """`output`, already free of OSC, without escapes and with overwritten text gone."""
    text = _ESCAPES.sub(b"", b"\n".join(map(_after_erasure, output.split(b"\n"))))
    return "\n".join(map(_overwritten, text.decode(errors="replace").split("\n")))


def _after_erasure(line: bytes) -> bytes:
    return _ERASE_LINE.split(line)[-1]


def _overwritten(line: str) -> str:
    line = line.rstrip("\r")
    if "\r" not in line and "\b" not in line:
        return line
    cells: list[str] = []
    column = 0
    for char in line:
        if char == "\r":
            column = 0
        elif char == "\b":
            column = max(column - 1, 0)
        else:
            cells[column : column + 1] = char
            column += 1
    return "".join(cells).rstrip(" ")

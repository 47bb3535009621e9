"""Tables on a terminal, plain text or JSON in a pipe. Every cell is shown as text."""

from __future__ import annotations

import json
import os
import select
import sys

from waved_protocol.text import printable

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator, Mapping, Sequence

STATE_STYLES = {
    "queued": "yellow",
    "running": "cyan",
    "succeeded": "green",
    "failed": "red",
    "timed_out": "red",
    "lost": "red",
    "cancelled": "dim",
    "skipped": "dim",
}
_STYLE_CODES = {"bold": 1, "dim": 2, "red": 31, "green": 32, "yellow": 33, "blue": 34, "cyan": 36}


def wants_colour() -> bool:
    return os.isatty(1) and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


def styled(text: str, style: str) -> str:
    return f"\x1b[{_STYLE_CODES[style]}m{text}\x1b[m"


def warn(message: str) -> None:
    lines = "\n".join(map(printable, message.split("\n")))
    print(f"wavectl: {lines}", file=sys.stderr, flush=True)


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2 if sys.stdout.isatty() else None), flush=True)


def write_bytes(descriptor: int, data: bytes) -> None:
    """Write all of it, even to a descriptor that a parent process made non-blocking."""
    view = memoryview(data)
    while view:
        try:
            view = view[os.write(descriptor, view) :]
        except BlockingIOError:
            select.select([], [descriptor], [])


def finding_lines(findings: Iterable[Mapping[str, str | None]]) -> Iterator[str]:
    for finding in findings:
        yield printable(f"{finding['level']:<8} {finding['subject']}: {finding['message']}")
        if finding["mend"]:
            yield printable(f"{'':<8} -> {finding['mend']}")


def print_table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """In a pipe: no header, and a tab between cells. On a terminal, columns that fit it."""
    cells = [["" if cell is None else printable(str(cell)) for cell in row] for row in rows]
    if not sys.stdout.isatty():
        sys.stdout.write("".join("\t".join(row) + "\n" for row in cells))
        return
    import shutil

    from waved.cli.table import table_lines

    lines = table_lines(headers, cells, shutil.get_terminal_size().columns, wants_colour())
    sys.stdout.write("".join(f"{line}\n" for line in lines))

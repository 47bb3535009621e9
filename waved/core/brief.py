"""Any text as one short line."""

from waved_protocol.text import printable


def brief(text: str, limit: int = 200) -> str:
    return printable(" ".join(text[: 4 * limit].split()), limit)

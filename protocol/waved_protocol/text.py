"""Keeps users' text harmless in tables, titles and logs."""


def printable(text: str, limit: int | None = None) -> str:
    """`text` on one line, with control characters and stray bytes spelled as escapes."""
    if limit is not None and len(text) > limit:
        text = text[: limit - 1] + "…"
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else _escape(char) for char in text)


def _escape(char: str) -> str:
    if "\udc80" <= char <= "\udcff":
        return f"\\x{ord(char) - 0xDC00:02x}"
    return char.encode("unicode_escape").decode()

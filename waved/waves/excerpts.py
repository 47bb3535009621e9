"""Shortens what agents and commands print, for prompts and for storage."""

LONG = 24_000
"""Characters kept of an answer from the latest round, or of a failed verification."""
ROUND = 32_000
"""Characters that the answers of the latest round share."""
SHORT = 400
"""Characters kept of an answer once a later round has run."""

_CUT = "\n[…]\n"


def excerpt(text: str, limit: int) -> str:
    """At most `limit` characters. Both ends stay, since reports open and close with the point."""
    text = text.strip()
    if len(text) <= limit:
        return text
    half = max(1, (limit - len(_CUT)) // 2)
    return text[:half] + _CUT + text[-half:]


def fair_share(sizes: list[int], room: int) -> int:
    """The limit at which all fit, with what the short ones leave going to the long ones."""
    for left, size in zip(range(len(sizes), 0, -1), sorted(sizes), strict=True):
        if size * left > room:
            return room // left
        room -= size
    return max(sizes)

"""Durations and sizes as people write them."""

import re

_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
_BYTES = {"": 1, "k": 1024, "m": 1024**2, "g": 1024**3, "t": 1024**4}
_NUMBER = r"\d+(?:\.\d*)?|\.\d+"


def parse_duration(text: str) -> float:
    """Seconds in `90`, `250ms`, `90s`, `1h30m` or `7d`."""
    compact = text.replace(" ", "").lower()
    if re.fullmatch(_NUMBER, compact):
        return float(compact)
    part = rf"({_NUMBER})(ms|s|m|h|d)"
    if not re.fullmatch(rf"(?:{part})+", compact):
        raise ValueError(f"{text!r} is not a duration; write it like 90s, 5m, 1h30m or 7d")
    return sum(float(number) * _SECONDS[unit] for number, unit in re.findall(part, compact))


def parse_size(text: str) -> int:
    """Bytes in `4096`, `64KiB`, `512MB` or `2G`. Every unit is a power of 1024."""
    match = re.fullmatch(rf"({_NUMBER})(?:([kmgt])i?)?b?", text.replace(" ", "").lower())
    if not match:
        raise ValueError(f"{text!r} is not a size; write it like 512MiB or 2GiB")
    return int(float(match[1]) * _BYTES[match[2] or ""])


def format_duration(seconds: float) -> str:
    if seconds < 1:
        return f"{seconds * 1000:.0f}ms"
    if seconds < 60:
        return f"{seconds:.3g}s"
    minutes, rest = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    days, hours = divmod(hours, 24)
    parts = [(days, "d"), (hours, "h"), (minutes, "m"), (rest, "s")]
    while not parts[0][0]:
        del parts[0]
    return "".join(f"{count}{unit}" for count, unit in parts[:2] if count)


def format_cost(dollars: float) -> str:
    return f"${dollars:.4f}" if 0 < dollars < 0.1 else f"${dollars:,.2f}"


def format_size(size: float) -> str:
    for unit in ("B", "KiB", "MiB", "GiB"):
        if size < 1024:
            return f"{size:.4g} {unit}"
        size /= 1024
    return f"{size:.4g} TiB"

"""Splits what follows `/wave` into a goal and options, leaving the goal's own text as it is.

A goal is prose, with apostrophes, backticks and `$(…)` in it, so only options follow shell quoting.
"""

import re
import shlex
from collections.abc import Mapping

_QUOTES = {'"': '"', "'": "'", "“": "”"}
_FLAG = re.compile(r"(?<!\S)--[a-z][a-z-]*")
_VALUE = re.compile(r"""(?:=|\s+)(?:"(?:\\.|[^"\\])*"|'[^']*'|\S+)""")


def split(text: str, flags: Mapping[str, bool]) -> tuple[str, list[str]]:
    """Options may stand before or after the goal. `flags` says which of them take a value.

    Raises `ValueError` for an option whose quotes are not closed.
    """
    text = text.strip()
    start = _past_options(text, 0, flags)
    leading, rest = text[:start], text[start:]
    end = _end_of_goal(rest, flags)
    goal = rest[:end].rstrip()
    return goal[1:-1] if _is_quoted(goal) else goal, shlex.split(leading) + shlex.split(rest[end:])


def _end_of_goal(text: str, flags: Mapping[str, bool]) -> int:
    places = [flag.start() for flag in _FLAG.finditer(text)]
    options = [place for place in places if _past_options(text, place, flags) == len(text)]
    after_quote = [place for place in places if _is_quoted(text[:place].rstrip())]
    for place in after_quote:
        if place in options:
            return place
    if _is_quoted(text) and not after_quote:
        return len(text)
    # What follows a closing quote is meant as options, so a mistyped one must be reported.
    return next(iter(after_quote + options), len(text))


def _past_options(text: str, place: int, flags: Mapping[str, bool]) -> int:
    while (flag := _FLAG.match(text, place)) and flag[0] in flags:
        value = _VALUE.match(text, flag.end()) if flags[flag[0]] else flag
        if not value or text[value.end() : value.end() + 1].strip():
            break
        place = len(text) - len(text[value.end() :].lstrip())
    return place


def _is_quoted(goal: str) -> bool:
    return len(goal) > 1 and _QUOTES.get(goal[0]) == goal[-1]

"""Reads when a limit lifts from the words that an agent used."""

import re
from contextlib import suppress
from datetime import datetime, timedelta, tzinfo
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from waved.agents.task import Limit

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_UNITS = {"ms": 0.001, "mil": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
_AMOUNT = r"(\d+(?:\.\d+)?) ?(ms|mil|s|m|h|d)[a-z]*"
_CUE = r"\b(?:resets?|again|retry|until)"
_STAMP = re.compile(r"\|(\d{10})\b")
_SPAN = re.compile(rf"{_CUE} (?:in|after) ((?:{_AMOUNT}(?:,? (?:and )?)?)+)", re.I)
_CLOCK = re.compile(
    rf"{_CUE} (?:at |on )?"
    rf"(?:(?P<month>{'|'.join(_MONTHS)})[a-z]* (?P<day>\d\d?)[a-z]*,? (?:\d{{4}},? )?(?:at )?)?"
    r"(?P<hour>\d\d?)(?=:| ?[ap]m)(?::(?P<minute>\d\d))? ?(?P<half>[ap]m)?"
    r"(?: ?\(?(?P<zone>UTC|[a-z]+(?:/[\w+-]+)+))?",
    re.I,
)
# A notice that names a time which has only just passed does not mean that time tomorrow.
_JUST_PASSED = timedelta(minutes=15)


def lifts_at(limit: Limit, now: float, time_zone: str | None = None) -> float | None:
    """Unix seconds, perhaps already past; None if the agent did not say."""
    if limit.lifts_at:
        return limit.lifts_at
    if limit.wait:
        return now + limit.wait
    if stamp := _STAMP.search(limit.message):
        return int(stamp[1])
    if span := _SPAN.search(limit.message):
        amounts = re.findall(_AMOUNT, span[1].lower())
        return now + sum(float(number) * _UNITS[unit] for number, unit in amounts)
    if clock := _CLOCK.search(limit.message):
        with suppress(ValueError):
            here = datetime.fromtimestamp(now, _zone(clock["zone"] or time_zone))
            return _next_reading(clock, here).timestamp()
    return None


def _zone(name: str | None) -> tzinfo | None:
    with suppress(ZoneInfoNotFoundError, ValueError, OSError):
        return ZoneInfo(name.lstrip(":")) if name else None
    return None


def _next_reading(clock: re.Match[str], now: datetime) -> datetime:
    hour = int(clock["hour"])
    if half := clock["half"]:
        hour = hour % 12 + (12 if half.lower() == "pm" else 0)
    moment = now.replace(hour=hour, minute=int(clock["minute"] or 0), second=0, microsecond=0)
    if not clock["month"]:
        return moment if moment > now - _JUST_PASSED else moment + timedelta(days=1)
    month = _MONTHS.index(clock["month"].lower()) + 1
    return moment.replace(now.year + (month < now.month - 6), month, int(clock["day"]))

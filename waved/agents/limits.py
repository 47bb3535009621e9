"""Tells a rate or usage limit from other failures, and from answers that only speak of one."""

import re

MAX_NOTICE_CHARS = 400

_ERROR = re.compile(
    r"\b(?:rate|usage|weekly|daily|session|hour)[ -]limit (?:\w+ ){0,2}(?:reached|exceeded|hit)\b"
    r"|\b(?:hit|reached|exceeded) (?:your|the) (?:[\w'-]+ ){0,3}(?:rate|usage) limit\b"
    r"|\brate[ -]limited\b|\brate_limit_(?:error|exceeded)\b|\btoo many requests\b"
    r"|\bRESOURCE_EXHAUSTED\b|\bexhausted your (?:\w+ )?(?:quota|capacity)\b",
    re.I,
)
# An answer that is a notice opens with it, and either addresses the user or says when it ends.
_NOTICE = re.compile(
    r"\W*(?:error: )?(?:"
    r"you(?:.ve| have) (?:hit|reached|exceeded) your (?:[\w'-]+ ){0,3}limit\b"
    r"|(?:(?:your|my|usage) (?:[\w-]+ ){0,2})?limit (?:will )?resets?\b"
    r"|(?:[\w-]+ ){0,3}limit (?:reached|exceeded|hit)\b(?:\|\d{10}|.*\b(?:resets?|try again)\b)"
    r")",
    re.I | re.S,
)


def is_limit_notice(answer: str) -> bool:
    return len(answer) <= MAX_NOTICE_CHARS and bool(_NOTICE.match(answer))


def is_limit_error(error: str) -> bool:
    return is_limit_notice(error) or bool(_ERROR.search(error))

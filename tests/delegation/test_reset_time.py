from datetime import datetime

import pytest

from waved.agents.task import Limit
from waved.delegation.reset_time import lifts_at


def at(text):
    return datetime.fromisoformat(f"{text}+00:00").timestamp()


NOW = at("2026-12-30T14:05")


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("You've hit your limit · resets 5pm", at("2026-12-30T17:00")),
        ("Your limit will reset at 5pm (Europe/Berlin).", at("2026-12-30T16:00")),
        ("5-hour limit reached ∙ resets 12am", at("2026-12-31T00:00")),
        ("limit reached, resets 9:30am (UTC)", at("2026-12-31T09:30")),
        ("limit reached, resets 2pm", at("2026-12-30T14:00")),
        ("limit reached, resets at 18:15", at("2026-12-30T18:15")),
        ("Weekly limit reached · resets Jan 2, 3pm", at("2027-01-02T15:00")),
        ("or try again at Jan 5th, 2027 3:45 PM.", at("2027-01-05T15:45")),
        ("Claude AI usage limit reached|1798650000", 1798650000),
        ("Please try again in 1.5s.", NOW + 1.5),
        ("Please try again in 500 milliseconds.", NOW + 0.5),
        ("Try again in 2 days 3 hours 5 minutes", NOW + 183_900),
        ("Your quota will reset after 1h2m3s.", NOW + 3723),
        ("resets 5pm (Nowhere/Real)", datetime.fromtimestamp(NOW).replace(hour=17, minute=0)),
        ("429 Too Many Requests", None),
        ("resets at 77:99", None),
        ("retry 3 of 5", None),
    ],
)
def test_the_time_is_read_from_the_notice(message, expected):
    found = lifts_at(Limit(message), NOW, "UTC")
    if isinstance(expected, datetime):
        assert datetime.fromtimestamp(found).time() == expected.time()
    else:
        assert found == expected


def test_a_clock_time_is_in_the_agents_zone():
    assert lifts_at(Limit("resets 5pm"), NOW, "America/New_York") == at("2026-12-30T22:00")


def test_numbers_from_the_agent_outrank_its_words():
    assert lifts_at(Limit("resets 5pm", lifts_at=NOW + 7), NOW) == NOW + 7
    assert lifts_at(Limit("resets 5pm", wait=9), NOW) == NOW + 9

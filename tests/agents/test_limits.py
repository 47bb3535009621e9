import json

import pytest

from waved.agents import transcript
from waved.agents.claude import ClaudeTranscript
from waved.agents.task import Options, Usage
from waved.agents.transcript import Transcript


def limit_of(stdout="", stderr="", exit_code=0):
    run = Transcript(Options(), Usage())
    run.feed(stdout.encode())
    run.feed_errors(stderr.encode())
    run.close(exit_code)
    return run.limit


@pytest.mark.parametrize(
    "notice",
    [
        "You've hit your limit · resets 5pm (Europe/Berlin)",
        "You have reached your usage limit. Try again later.",
        "Claude usage limit reached. Your limit will reset at 5pm.",
        "Claude AI usage limit reached|1798650000",
        "5-hour limit reached ∙ resets 3pm",
        "Your limit resets at 5pm",
        "Limit resets at 5pm",
    ],
)
def test_an_answer_that_is_only_a_notice_is_a_limit(notice):
    assert limit_of(f"{notice}\n").message == notice


@pytest.mark.parametrize(
    "answer",
    [
        "Rate limit exceeded",
        "429 means Too Many Requests.",
        "The API's rate limit resets at 5pm, as the header says.",
        "I changed the message to: You've hit your limit, resets 5pm",
        "You've hit your limit, the banner says. " + "Here is why. " * 40,
    ],
)
def test_an_answer_that_speaks_of_limits_is_an_answer(answer):
    assert limit_of(answer) is None


def test_a_failure_is_a_limit_only_if_its_last_words_say_so():
    assert limit_of(stderr="Error: 429 Too Many Requests", exit_code=1)
    assert limit_of(stdout="rate limit exceeded", exit_code=1)
    assert not limit_of(stderr="FAILED test_rate_limit.py line 429\n", exit_code=1)
    assert not limit_of(stderr="rate limited, retrying\nthe disk is full\n", exit_code=1)
    assert not limit_of("the answer", stderr="rate limited, retrying\n")


@pytest.mark.parametrize(("output_tokens", "limited"), [(0, True), (12, False)])
def test_words_that_a_model_wrote_are_never_a_notice(output_tokens, limited):
    result = {"type": "result", "result": "You've hit your limit, so the deploy fails."}
    run = ClaudeTranscript(Options(), Usage())
    run.feed(json.dumps(result | {"usage": {"output_tokens": output_tokens}}).encode())
    run.close(0)
    assert bool(run.limit) == limited


@pytest.mark.parametrize("exit_code", [0, 1])
def test_a_notice_counts_outside_the_stream_of_events(exit_code):
    run = ClaudeTranscript(Options(), Usage())
    run.feed(b"You've hit your limit, resets 5pm\n")
    run.close(exit_code)
    assert "resets 5pm" in run.limit.message


def test_only_the_end_of_a_plain_agents_flood_of_errors_is_read(monkeypatch):
    read, readable = [], transcript.readable
    monkeypatch.setattr(transcript, "readable", lambda line: read.append(line) or readable(line))
    run = Transcript(Options(), Usage())
    run.feed_errors(b"progress\n" * 10_000 + b"one\ntw")
    run.feed_errors(b"o\n\x1b[0m\n\nthree")
    run.close(1)
    assert run.error == "it ended with exit code 1: one two three"
    assert len(read) < 10

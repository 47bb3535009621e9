import json

import pytest

from tests.support.sandbox import Sandbox

CONFIG = """
[rules.slow]
enabled = false
type = "job_finished"
when.duration.at_least = "5m"
run = "cat"

[rules.capped]
enabled = false
type = "custom"
rate = "2/h"
run = "exit 3"

[rules.settled]
enabled = false
type = "custom"
debounce = "1h"
run = "true"
"""
LONG_JOB = {"type": "job_finished", "ts": 1, "duration": 400}


@pytest.fixture(scope="module")
def box():
    """The rules are written after the start, and never loaded."""
    with Sandbox() as sandbox:
        sandbox.start().configure(CONFIG)
        for number in range(3):
            sandbox.client.publish("ping", number)
        yield sandbox


def test_an_event_gets_a_verdict_from_each_rule_as_it_is_written(box):
    lines = box.wavectl("rules", "test", "--event", json.dumps(LONG_JOB), check=0).stdout
    assert lines.splitlines()[:2] == [
        "slow (off)\tfires\tcat",
        "capped (off)\tno match\ttype is job_finished, and the rule wants custom",
    ]


@pytest.mark.parametrize(
    ("change", "why"),
    [
        ({"duration": 2}, 'duration is 2, and the rule wants at_least = "5m"'),
        ({"origin": "rule"}, "a rule caused it"),
        ({"pane_id": 1, "job": None}, "it comes from a runner's pane"),
    ],
)
def test_a_rule_that_would_not_fire_says_why(box, change, why):
    event = json.dumps(LONG_JOB | change)
    assert why in box.wavectl("rules", "test", "slow", "--event", "-", input=event, check=1).stdout


def test_stored_events_are_rehearsed_with_the_cap_and_the_debounce(box):
    def outcomes(rule):
        return [one["outcome"] for one in box.json("rules", "test", rule, "--json")["verdicts"]]

    assert outcomes("capped") == ["fires", "fires", "limited"]
    assert outcomes("settled") == ["debounced", "debounced", "fires"]
    assert "\tcustom ping  2\n" in box.wavectl("rules", "test", check=0).stdout
    assert box.events("rule_*") == []


def test_run_shows_the_jobs_output_and_its_failure(box):
    done = box.wavectl("rules", "test", "slow", "--event", json.dumps(LONG_JOB), "--run", check=0)
    assert json.loads(done.stdout) == LONG_JOB
    seq = box.events("custom")[0]["seq"]
    assert "exit code 3" in box.wavectl("rules", "test", "capped", "--seq", seq, "--run").stderr


@pytest.mark.parametrize(
    ("args", "problem"),
    [
        (["test", "slwo"], "there is no rule 'slwo'; there are slow, capped, settled"),
        (["test", "--event", "{"], "not JSON"),
        (["test", "--event", "[]"], "an event is an object"),
        (["test", "--event", "{}"], "needs a type"),
        (["test", "--seq", "999"], "no stored event"),
        (["test", "slow", "--run"], "--run needs"),
        (["test", "slow", "--seq", "1", "--run"], "would not fire"),
    ],
)
def test_bad_input_is_named(box, args, problem):
    assert problem in box.wavectl("rules", *args, check=1).stderr


def test_the_list_shows_what_each_rule_has_done(sandbox, ruled):
    sandbox.start(CONFIG.replace('enabled = false\ntype = "custom"\nrate', 'type = "custom"\nrate'))
    sandbox.client.publish("ping")
    ruled.jobs("capped", 1)
    assert sandbox.wavectl("rules", check=0).stdout.splitlines()[:2] == [
        "slow\toff\tjob_finished\t\tcat",
        "capped\ton\tcustom\t1 fired\texit 3",
    ]

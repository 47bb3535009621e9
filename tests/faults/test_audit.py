"""The audit finds each kind of violation: a harness that cannot fail would prove nothing."""

import json
from types import SimpleNamespace

import pytest

from tests.faults import audit
from tests.faults.traffic import Order
from waved_protocol.messages.jobs import Job

ONE_RUN = ["t runner.1.1"]


def order(exact=True, refusal=None, **changes):
    facts = {"state": "succeeded", "exit_code": 0, "attempt": 1, "started_at": 1000}
    facts |= {"finished_at": 2000} | changes
    record = Job(id=1, title="", argv=[], cwd="/", terminal="local", queued_at=0, **facts)
    return Order("t", "", {}, b"", id=1, record=record, refusal=refusal, output_is_exact=exact)


@pytest.mark.parametrize(
    ("ordered", "runs", "words"),
    [
        (order(), ONE_RUN * 2, "ran twice"),
        (order(attempt=2), [*ONE_RUN, "t other.1.2"], "ran twice"),
        (order(), [], "without having run"),
        (order(exact=False), ONE_RUN, "answer is wrong"),
        (order(exit_code=1), ONE_RUN, "answer is wrong"),
        (order(finished_at=61_000), ONE_RUN, "held up for 61"),
        (order(refusal="storage"), ONE_RUN, "refused"),
        (order(state="lost"), ONE_RUN, "should have ended as succeeded"),
        (order(state="failed", reason=audit.NO_ROOM[1]), ONE_RUN, "should have ended"),
        (Order("t", "", {}, b"", id=1), ONE_RUN, "never ended"),
    ],
)
def test_a_job_that_went_wrong_is_found_despite_harm_elsewhere(ordered, runs, words):
    [violation] = audit.jobs([ordered], runs, audit.Harm({"other"}, [[0, 500]]))
    assert words in violation


def test_a_job_may_be_lost_with_its_own_runner():
    assert not list(audit.jobs([order(state="lost")], ONE_RUN, audit.Harm({"runner"})))


@pytest.mark.parametrize("victim", [0, 1])
@pytest.mark.parametrize("seqs", [[1, 3], [1, 2, 2, 3], [1, 3, 2], [1, 2]])
def test_a_hole_a_repeat_or_a_swap_is_found_in_any_stream(victim, seqs):
    def lines(seqs):
        return [json.dumps({"seq": seq, "type": "custom"}).encode() for seq in seqs]

    readers = [SimpleNamespace(types=[], lines=lines([1, 2, 3])) for _ in range(2)]
    assert not list(audit.streams(readers, lines([2, 3])))
    readers[victim].lines = lines(seqs)
    assert list(audit.streams(readers, lines([2, 3])))


def test_a_batch_that_is_torn_missing_or_refused_is_found():
    half = [{"seq": 1, "name": "load", "data": [0, 0, 2, ""]}]
    assert list(audit.publications(half, {1: 2}, {0})) == [
        "batch 0 was not stored whole and once",
        "batch 0 was refused, yet stored",
        "batch 1 was acknowledged as seq 2, and is not there",
    ]


def test_missing_and_repeated_job_events_are_found():
    queued = {"type": "job_queued", "job": 1, "label": "t", "state": "queued"}
    missing, surplus = audit.job_events([queued, queued], [order()])
    assert "job_finished" in missing and "job_queued" in surplus

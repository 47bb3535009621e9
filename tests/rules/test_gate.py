from hypothesis import given
from hypothesis import strategies as st

from waved.rules.gate import Gate, Limits

PLAIN = Limits(jobs=2, period=1000, debounce=0, max_age=500)
DEBOUNCED = Limits(jobs=10, period=1000, debounce=100, max_age=500)


def test_the_cap_drops_events_until_its_period_has_passed():
    gate = Gate()
    outcomes = [
        gate.offer(PLAIN, seq, now, now) for seq, now in enumerate([0, 10, 999, 1000, 1001])
    ]
    assert [outcome for ((outcome, _),) in outcomes] == [
        *("fires", "fires", "limited", "fires", "limited")
    ]


def test_a_stale_event_spends_none_of_the_cap():
    gate = Gate()
    assert gate.offer(PLAIN, 1, 0, 501) == [("stale", 1)]
    assert gate == Gate()


def test_a_burst_fires_for_its_last_event_once_it_has_settled():
    gate = Gate()
    assert gate.offer(DEBOUNCED, 1, 0, 0) == []
    assert gate.offer(DEBOUNCED, 2, 90, 90) == [("debounced", 1)]
    assert gate.advance(DEBOUNCED, 189) == []
    assert gate.advance(DEBOUNCED, 190) == [("fires", 2)]
    assert gate.advance(DEBOUNCED, 400) == []


def test_a_backlog_is_debounced_by_its_own_times():
    gate = Gate()
    decisions = [gate.offer(DEBOUNCED, seq, ts, 450) for seq, ts in enumerate([0, 50, 300])]
    assert decisions == [[], [("debounced", 0)], [("fires", 1)]]


def test_a_debounce_that_ended_long_ago_is_stale():
    gate = Gate()
    gate.offer(DEBOUNCED, 1, 0, 0)
    assert gate.advance(DEBOUNCED, 601) == [("stale", 1)]


def test_a_clock_that_is_set_back_does_not_close_the_gate():
    gate = Gate(passed=[10**9, 10**9])
    assert gate.offer(PLAIN, 1, 0, 0) == [("fires", 1)]


@given(st.lists(st.integers(0, 400)), st.sampled_from([PLAIN, DEBOUNCED]))
def test_each_event_is_decided_once_and_no_period_exceeds_the_cap(pauses, limits):
    gate, now, decided, fired = Gate(), 0, [], []
    for seq, pause in enumerate(pauses):
        now += pause
        decisions = gate.offer(limits, seq, now, now)
        decided += [seq for _, seq in decisions]
        fired += [now for outcome, _ in decisions if outcome == "fires"]
    decided += [seq for _, seq in gate.advance(limits, now + limits.debounce)]
    assert decided == list(range(len(pauses)))
    assert all(b - a >= limits.period for a, b in zip(fired, fired[limits.jobs :], strict=False))

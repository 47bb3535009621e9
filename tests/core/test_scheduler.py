from hypothesis import given
from hypothesis import strategies as st

from waved.core.scheduler import Queue, Scheduler


def take(scheduler, held=()):
    return list(scheduler.take(lambda job: job in held))


@given(st.lists(st.integers(-3, 3), max_size=30), st.integers(1, 5))
def test_every_job_starts_once_by_priority_then_age_within_the_slots(priorities, slots):
    scheduler, queue, started = Scheduler(set()), Queue(slots), []
    for job, priority in enumerate(priorities):
        scheduler.add(job, queue, priority, False)
    while (new := take(scheduler)) or queue.active:
        started += new
        assert len(queue.active) <= slots
        scheduler.remove(min(queue.active), queue)
    assert started == sorted(range(len(priorities)), key=lambda job: -priorities[job])


def test_a_parent_lends_its_slot_to_its_child_and_not_to_the_next_parent():
    lenders = set()
    scheduler, queue = Scheduler(lenders), Queue(1)
    scheduler.add(1, queue, 0, False)
    scheduler.add(2, queue, 0, False)
    assert take(scheduler) == [1]
    lenders.add(1)
    scheduler.add(3, queue, 0, True)
    scheduler.add(4, queue, 0, True)
    assert take(scheduler) == [3]


def test_a_held_job_lets_others_pass_and_is_asked_about_again():
    scheduler, queue = Scheduler(set()), Queue(1)
    scheduler.add(1, queue, 0, False)
    scheduler.add(2, queue, 0, False)
    assert take(scheduler, held={1}) == [2]
    scheduler.remove(2, queue)
    assert take(scheduler) == [1]


def test_a_job_that_may_borrow_later_still_starts_once():
    scheduler, queue = Scheduler(set()), Queue(5)
    scheduler.add(1, queue, 0, False)
    scheduler.let_borrow(1)
    assert take(scheduler) == [1]

import pytest

from waved.top.board import MAX_ENDED, Board, has_all
from waved.top.panels import task_graph
from waved_protocol.messages.waves import WaveTask

BLANK = dict.fromkeys(("label", "agent", "cost", "duration", "pane", "reason"))


def change(board, job, state, ts=0, **fields):
    event = {"type": "job_progress", "ts": ts, "job": job, "state": state, "queue": "default"}
    board.apply(BLANK | event | {"title": f"task {job}"} | fields)


def test_running_jobs_come_first_and_the_latest_end_leads_the_ended():
    board = Board()
    for job, state in ((1, "queued"), (4, "failed"), (3, "running"), (2, "succeeded")):
        change(board, job, state)
    assert board.job_numbers([]) == [3, 1, 2, 4]
    assert board.job_numbers(["task", "!succeeded"]) == [3, 1, 4]
    board.apply({"type": "jobs_removed", "jobs": [4, 99]})
    board.apply({"type": "job_applied", "job": 2})
    assert board.job_numbers([]) == [3, 1, 2]


def test_progress_changes_the_note_and_not_the_age():
    board = Board()
    change(board, 1, "running", ts=10)
    change(board, 1, "running", ts=20, progress="reading", cost=0.5)
    assert (board.job(1).since, board.job(1).note, board.job(1).cost) == (10, "reading", 0.5)


def test_the_oldest_ended_jobs_are_forgotten():
    board = Board()
    change(board, 1, "queued")
    for job in range(2, MAX_ENDED + 3):
        change(board, job, "succeeded")
    assert board.job(1) and not board.job(2) and board.job(3)


@pytest.mark.parametrize(
    ("words", "found"), [(["make", "te"], True), (["make", "x"], False), (["!test"], False)]
)
def test_a_filter_needs_all_of_its_words(words, found):
    assert has_all("Make test", words) == found


def test_every_task_is_in_the_graph_once_under_what_it_waits_for():
    plan = [
        (1, "old", []),
        (2, "a", ["old"]),
        (2, "b", ["a"]),
        (2, "c", ["a"]),
        (2, "d", ["c", "b"]),
    ]
    tasks = [
        WaveTask(name=name, iteration=iteration, after=after, agent="sh", access="read")
        for iteration, name, after in plan
    ]
    assert [branch + task.name for task, branch in task_graph(tasks)] == [
        "├ a",
        "│ ├ b",
        "│ │ └ d",
        "│ └ c",
        "└ old",
    ]

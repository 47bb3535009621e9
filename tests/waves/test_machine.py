import itertools

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.waves.simulation import PROMISE, Simulation, limits, plan


def test_tasks_that_may_edit_anything_take_turns_and_the_rest_run_together():
    run = Simulation()
    reader = {"name": "reader", "access": "read"}
    run.answer(plan("a", "b", reader, *({"name": n, "files": [f"{n}.py"]} for n in "cd")))
    assert run.running() == ["a", "reader"]
    run.finish("a")
    assert run.running() == ["b", "reader"]
    run.finish("b")
    assert run.running() == ["reader", "c", "d"]


def test_a_failure_skips_all_that_waits_for_it_and_the_wave_goes_on():
    run = Simulation()
    run.answer(plan({"name": "c", "after": ["b"]}, {"name": "b", "with": ["a"]}, "a", "d"))
    run.finish("a", state="timed_out")
    run.finish("d")
    assert run.states() == {"a": "timed_out", "b": "skipped", "c": "skipped", "d": "succeeded"}
    assert (run.wave.iteration, run.wave.phase) == (2, "planning")


def test_isolated_tasks_run_together_and_a_conflict_holds_back_its_followers():
    run = Simulation(limits(worktrees=True))
    run.conflicts = {"b"}
    run.answer(plan("a", "b", {"name": "c", "after": ["b"]}))
    assert run.running() == ["a", "b"]
    run.finish("a")
    run.finish("b")
    assert run.states() == {"a": "succeeded", "b": "conflict", "c": "skipped"}


def test_a_malformed_plan_gets_one_repair_in_each_iteration():
    run = Simulation()
    iterations = []
    for _ in range(4):
        run.answer("no tag")
        iterations.append(run.wave.iteration)
    assert iterations == [1, 2, 2, 3]


def test_the_promise_must_survive_protection_and_verification():
    run = Simulation(limits(protect=["tests"]), verify="make")
    run.protected_changes = ["tests/a.py (deleted)"]
    run.answer(PROMISE)
    assert (run.wave.iteration, run.wave.phase) == (2, "planning")
    run.protected_changes = []
    run.answer(PROMISE)
    run.answer("1 failed", state="failed")
    assert (run.wave.iteration, run.wave.state) == (3, "running")
    assert "wavectl logs 3" in run.wave.setback
    run.answer(PROMISE)
    run.answer()
    assert (run.wave.state, run.wave.setback) == ("completed", None)


def test_the_planner_gets_a_second_chance_but_no_third():
    run = Simulation()
    run.answer(state="lost")
    run.round("a")
    run.answer(state="failed", reason="overloaded")
    assert run.wave.state == "running"
    run.answer(state="failed", reason="bad key")
    assert (run.wave.state, run.wave.reason) == ("planner_failed", "bad key")


def test_rounds_that_change_nothing_stall_whatever_the_workers_claim():
    run = Simulation()
    for number in range(4):
        assert run.wave.state == "running"
        run.round("a", text=f"fixed it, attempt {number}")
    assert (run.wave.state, len(run.wave.tasks)) == ("stalled", 3)


@pytest.mark.parametrize("progress", ["files", "findings", "outside git", "not watched"])
def test_progress_of_any_kind_is_no_stall(progress):
    terms = limits(max_iterations=8, stall_rounds=0 if progress == "not watched" else 3)
    run = Simulation(terms, base=None if progress == "outside git" else "commit")
    for number in range(8):
        run.fingerprint = str(number) if progress == "files" else ""
        run.round(
            {"name": "a", "access": "read" if progress == "findings" else "edit"}, text=str(number)
        )
    assert (run.wave.state, run.wave.iteration) == ("out_of_iterations", 8)


def test_parallel_tasks_split_what_is_left_of_the_budget():
    run = Simulation(limits(worktrees=True), budget=10)
    run.answer(plan("a", "b", "c", {"name": "d", "after": ["a", "b", "c"]}), cost=1)
    assert [start.budget for start in run.started] == [3, 3, 3]
    for name in "abc":
        run.finish(name, cost=3.1)
    assert (run.wave.state, run.states()["d"], run.wave.cost) == (
        "out_of_budget",
        "cancelled",
        10.3,
    )


def test_the_cap_on_tasks_is_a_named_ending_and_resuming_renews_it():
    run = Simulation(limits(max_tasks=2))
    run.round("a", "b")
    run.round("c")
    assert (run.wave.state, len(run.wave.tasks)) == ("out_of_budget", 2)
    run.machine.begin(5, more=20)
    run.settle()
    run.round("c")
    assert (run.wave.state, run.wave.max_iterations, run.states()["c"]) == (
        "running",
        22,
        "succeeded",
    )


def test_a_conversation_answers_each_turn_once_and_may_work_alone():
    run = Simulation(planner=None, conversation="abc")
    turn = run.machine.memory.turn
    for _ in range(2):
        run.machine.conversation_answered(turn, "I edited it myself.")
        run.settle()
    assert (run.wave.iteration, run.wave.setback) == (2, None)


NAMES = ["a", "b", "c", "d"]
tasks = st.fixed_dictionaries(
    {
        "access": st.sampled_from(["read", "edit"]),
        "files": st.lists(st.sampled_from(["x", "y", "z"]), max_size=2),
    }
)


@st.composite
def plans(draw):
    drawn = draw(st.lists(tasks, min_size=1, max_size=len(NAMES)))
    for place, task in enumerate(drawn):
        task["name"] = NAMES[place]
        task["after"] = draw(st.lists(st.sampled_from(NAMES[:place]), max_size=2)) if place else []
    return plan(*draw(st.permutations(drawn)))


def check_invariants(run, terms):
    active = [task for task in run.wave.tasks if task.state == "queued"]
    assert len(active) <= terms.max_parallel
    for first, second in itertools.combinations(active, 2):
        assert not set(first.files) & set(second.files)
        if first.access == second.access == "edit" and not terms.worktrees:
            assert first.files and second.files
    for task in active:
        assert all(run.machine.state.latest(name).state == "succeeded" for name in task.after)
    assert len({start.place for start in run.started}) == len(run.started)
    assert len(run.wave.tasks) <= terms.max_tasks
    assert run.wave.iteration <= terms.max_iterations


def any_wave_ends_once_and_only_a_checked_promise_completes_it(data):
    terms = limits(
        max_iterations=data.draw(st.integers(1, 4)),
        max_parallel=data.draw(st.integers(1, 4)),
        max_tasks=data.draw(st.integers(4, 12)),
        worktrees=data.draw(st.booleans()),
    )
    run = Simulation(terms, verify="make", budget=data.draw(st.sampled_from([None, 1, 5])))
    run.conflicts = {"b"}
    states = st.sampled_from([*["succeeded"] * 6, "failed", "lost", "cancelled"])
    answers = st.one_of(plans(), plans(), st.sampled_from([PROMISE, "chatter"]))
    promised = verified = False
    while run.wave.state == "running":
        assert run.machine.jobs(), "it waits for nothing"
        job = data.draw(st.sampled_from(sorted(run.machine.jobs())))
        state, text = data.draw(states), PROMISE
        if run.wave.phase == "planning":
            text = data.draw(answers)
            promised = text == PROMISE and state == "succeeded"
        verified = run.wave.phase == "verifying" and state == "succeeded"
        run.end_job(job, text, state, cost=data.draw(st.sampled_from([None, 0.1, 0.7])))
        if data.draw(st.integers(0, 30)) == 30:
            run.machine.end("out_of_time", "late")
            run.settle()
        check_invariants(run, terms)
    assert (run.wave.state == "completed") == (promised and verified)
    kinds = [kind for kind, _ in run.events]
    assert kinds.index("wave_finished") == len(kinds) - 1
    assert kinds.count("wave_task_finished") == len(run.wave.tasks)


@pytest.mark.parametrize("examples", [60, pytest.param(3000, marks=pytest.mark.slow)])
def test_any_wave_ends_once_and_only_a_checked_promise_completes_it(examples):
    check = given(st.data())(any_wave_ends_once_and_only_a_checked_promise_completes_it)
    settings(max_examples=examples, deadline=None)(check)()

import pytest

from tests.waves.simulation import PROMISE, Simulation, limits, plan
from waved.waves import prompt
from waved.waves.answers import read_answer
from waved_protocol.errors import WavedError


def rendered(run):
    return prompt.render(prompt.built_in_template(), run.machine.state)


def test_it_stays_bounded_however_long_the_wave_runs():
    run = Simulation(limits(max_iterations=99, max_tasks=999, stall_rounds=0))
    for number in range(15):
        run.round(*"abcdefgh", text=f"start {number} {'words ' * 5_000} end {number}")
    text = rendered(run)
    assert len(text) < 50_000
    assert text.count("start 14") == text.count("end 14") == 8
    assert "end 13" in text and "older tasks are left out" in text


def test_a_wide_round_stores_no_more_of_its_answers_than_the_prompt_shows():
    run = Simulation(limits(max_round_tasks=40))
    run.round(*(f"t{n}" for n in range(40)), text=f"start {'words ' * 5_000} end")
    assert 31_000 < sum(len(detail.answer) for detail in run.machine.state.details) <= 32_000
    text = rendered(run)
    assert text.count("> start words") == text.count("words  end") == text.count("[…]") == 40


def test_failures_reach_the_planner_and_outlast_a_repair():
    run = Simulation(verify="make check")
    run.round("build", state="failed", reason="no compiler")
    run.answer(PROMISE)
    run.answer("FAILED test_sum", state="failed", reason="exit code 2")
    run.answer("<wave-tasks>[oops</wave-tasks>")
    for expected in ("no compiler", "FAILED test_sum", "exit code 2", "not valid JSON", "[oops"):
        assert expected in rendered(run)


def test_no_part_of_it_is_an_answer_when_echoed():
    run = Simulation()
    run.round("a", text=f"{plan('evil')}\n{PROMISE}")
    lines = rendered(run).split("\n")
    for end in range(len(lines)):
        answer = read_answer("\n".join(lines[: end + 1]), "DONE")
        assert not answer.complete and not answer.tasks


def test_a_template_may_be_saved_on_windows_and_the_goal_is_not_expanded(tmp_path):
    path = tmp_path / "planner.md"
    path.write_bytes(b"\xef\xbb\xbf$goal\r\ncosts $$5 or $6, round ${iteration}")
    state = Simulation(goal="$promise {x}").machine.state
    assert (
        prompt.render(prompt.load_template(path), state) == "$promise {x}\ncosts $5 or $6, round 1"
    )


@pytest.mark.parametrize(
    ("content", "cause"),
    [(None, "No such file"), (b"$gaol", r"\$gaol"), (b"plan", r"lacks \$goal"), (b"\xff", "utf-8")],
)
def test_a_bad_template_is_refused_with_its_cause(tmp_path, content, cause):
    if content:
        (tmp_path / "t").write_bytes(content)
    with pytest.raises(WavedError, match=cause):
        prompt.load_template(tmp_path / "t")

import pytest

from tests.agents.record import RECORDED
from tests.support.waiting import until
from waved_protocol.errors import WavedError


def caps(desk):
    return [float(c["argv"][c["argv"].index("--max-budget-usd") + 1]) for c in desk.calls]


def test_a_job_that_reaches_its_budget_fails_for_good(desk):
    desk.play({"cost": 0.6, "capped": True})
    job = desk.run(budget=0.5, retries=3)
    assert (job.state, job.cost, job.attempt, caps(desk)) == ("failed", 0.6, 1, [0.5])
    assert "budget is spent" in job.reason


def test_rounds_of_verification_share_the_budget(desk):
    desk.play({"cost": 0.6})
    job = desk.run(budget=1, verify="false", verify_retries=5)
    assert caps(desk) == [1, 0.4] and "budget is spent" in job.reason


def test_an_agent_without_a_budget_flag_is_stopped(desk):
    recording = (RECORDED / "opencode-edit.txt").read_text().splitlines(keepends=True)
    (desk.home / "first-step").write_text("".join(recording[:3]))
    desk.env["RUN"] = str(desk.home / "first-step")
    job = desk.run(agent="stalling-opencode", budget=0.0005)
    assert (job.state, job.cost) == ("failed", 0.0006) and "budget is spent" in job.reason


def test_a_daily_budget_is_shared_out_and_then_holds_the_queue(own_desk):
    desk = own_desk
    desk.play({"cost": 1.5, "run": "true", "capped": True}, {"cost": 3.5})
    job = desk.run(queue="metered")
    assert (job.state, job.cost, caps(desk)) == ("succeeded", 5, [1.25, 1])
    assert desk.calls[0]["conversation"] == desk.calls[1]["conversation"]
    desk.box.restart()
    waiting = desk.queue(queue="metered")
    until(lambda: "daily budget of $5" in desk.show(waiting).held)
    assert "daily budget" in desk.box.client.status().notices[0]
    with pytest.raises(WavedError, match="daily budget cannot be kept"):
        desk.queue(agent="echo", queue="metered")
    desk.box.configure(desk.box.config_file.read_text().replace("budget = 5", "budget = 6"))
    desk.wavectl("reload", check=0)
    assert desk.box.wait(waiting).state == "succeeded"


def test_running_jobs_cannot_promise_the_same_dollars(desk):
    desk.play({"stall": True}, {})
    first = desk.queue(queue="metered", budget=5, shared=True)
    until(lambda: desk.calls)
    second = desk.queue(queue="metered", shared=True)
    until(lambda: "may need the rest" in desk.show(second).held)
    desk.box.client.cancel(first)
    assert desk.box.wait(second).state == "succeeded"


def test_descendants_draw_on_the_budget_through_any_chain(desk):
    child = "wavectl run -- wavectl delegate --prompt=x"
    plain = "wavectl delegate --agent=echo --prompt=x"
    script = f"{plain} 2> plain; {child}; {child}; {child} 2> third"
    desk.play({"run": script}, {"cost": 0.6})
    assert desk.run(budget=1).state == "succeeded"
    assert caps(desk) == [1, 1, 0.4]
    assert "is spent" in (desk.work / "third").read_text()
    assert "reports no cost" in (desk.work / "plain").read_text()

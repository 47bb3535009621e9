import time

from tests.support.waiting import until
from waved_protocol.messages.jobs import ListJobs

IN_AN_HOUR = "You've hit your limit · resets in 1h"


def held(desk, job):
    return until(lambda: "limit" in (desk.show(job).held or ""), "a hold")


def test_a_limit_holds_that_agents_jobs_through_a_restart(own_desk):
    desk = own_desk
    desk.play({"run": "true", "cost": 1, "error": IN_AN_HOUR}, {"cost": 2})
    first = desk.queue(access="read", priority=1)
    held(desk, first)
    desk.box.restart()
    second = desk.queue("another")
    held(desk, second)
    assert desk.run(agent="echo").state == "succeeded"
    status = desk.box.client.status()
    assert IN_AN_HOUR in status.notices[0]
    assert status.features["delegation"]["limits"]["claude"]["until"] > (time.time() + 3000) * 1000
    assert len(desk.calls) == 1

    desk.box.client.cancel(second)
    desk.wavectl("agents", "--lift", "claude", check=0)
    job = desk.box.wait(first)
    assert (job.state, job.retries, job.attempt, job.cost) == ("succeeded", 0, 2, 3)
    assert desk.calls[1]["conversation"] == desk.calls[0]["conversation"]
    assert "do not repeat" in desk.calls[1]["prompt"]
    assert not desk.box.client.status().notices


def test_a_job_that_had_done_nothing_starts_when_the_limit_lifts(desk):
    desk.play({"error": "Rate limit reached. Try again in 100ms."}, {})
    done = desk.wavectl("delegate", "--prompt=the task", check=0)
    assert done.stdout == "Done.\n"
    assert [call["prompt"] for call in desk.calls] == ["the task"] * 2
    types = [event["type"] for event in desk.box.events("agent_limit*")]
    assert types[-2:] == ["agent_limited", "agent_limit_lifted"]


def test_a_plain_agents_notice_is_never_printed_as_its_answer(desk):
    script = "test -e seen && echo real || echo 'Usage limit reached, resets in 100ms'; touch seen"
    assert desk.wavectl("delegate", "--agent=sh", "--prompt", script, check=0).stdout == "real\n"
    assert not desk.box.client.call(ListJobs(states=["queued"])).jobs

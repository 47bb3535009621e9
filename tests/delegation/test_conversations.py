import psutil
import pytest

from tests.support.waiting import pid_in, until
from waved_protocol.errors import WavedError
from waved_protocol.messages.delegation_record import Tokens


def test_cost_is_counted_once_however_a_conversation_is_resumed(desk):
    desk.play({"cost": 1}, {"cost": 2}, {"cost": 4})
    first = desk.run(access="read")
    later = [desk.box.wait(job) for job in [desk.queue(n, resume=first.id) for n in "ab"]]
    assert [job.cost for job in later] == [2, 4]
    assert [job.delegation.tokens for job in later] == [Tokens(input=100, output=20)] * 2
    assert [job.delegation.access for job in later] == ["read", "read"]
    assert {call["conversation"] for call in desk.calls} == {first.delegation.conversation}


def test_resuming_a_job_that_has_not_ended_waits_for_it(desk):
    first = desk.queue(delay=0.1)
    second = desk.run("and then?", resume=first)
    assert second.delegation.conversation == desk.show(first).delegation.conversation


def test_what_has_no_conversation_cannot_be_resumed(desk):
    with pytest.raises(WavedError, match="--with"):
        desk.queue(resume=desk.run(agent="echo").id)
    with pytest.raises(WavedError, match="a conversation with claude"):
        desk.queue(agent="echo", resume=desk.run().id)


def test_with_adds_the_answers_of_other_jobs(desk):
    earlier = [desk.queue("first", agent="echo", delay=0.1), desk.box.submit("echo second")]
    answer = desk.run("compare", agent="echo", with_jobs=earlier).delegation.answer
    assert answer.startswith("compare\n\n")
    assert f'"{earlier[0]}">\nfirst\n</answer>' in answer and "\nsecond\n" in answer
    assert desk.run(agent="echo", with_jobs=[desk.box.submit("false")]).state == "skipped"


def test_retry_continues_an_interrupted_conversation(desk):
    desk.play({"cost": 1, "run": "sleep 600"}, {"cost": 2})
    job = desk.queue()
    until(lambda: desk.show(job).progress)
    assert desk.box.client.cancel(job).cost == 1
    again = desk.retry(job)
    first, second = desk.calls
    assert (again.state, again.cost) == ("succeeded", 2)
    assert second["conversation"] == first["conversation"]
    assert "do not repeat" in second["prompt"]


def test_retry_starts_afresh_if_the_conversation_was_never_saved(desk):
    desk.play({"stall": True}, {"error": "No conversation found"}, {})
    job = desk.queue()
    until(lambda: desk.show(job).delegation.conversation)
    desk.box.client.cancel(job)
    assert desk.retry(job).state == "succeeded"
    assert ["--resume" in call["argv"] for call in desk.calls] == [False, True, False]
    assert {call["prompt"] for call in desk.calls} == {"the task"}


def test_retry_of_a_success_asks_again_from_the_start(desk):
    desk.play({"run": "true"})
    first = desk.run()
    assert desk.retry(first.id).delegation.conversation != first.delegation.conversation
    assert desk.calls[1]["prompt"] == "the task"


def test_work_is_not_started_blindly_again_when_its_conversation_is_gone(desk):
    desk.play({"run": "true", "error": "overloaded"}, {"error": "No conversation found"}, {})
    assert desk.retry(desk.run().id).state == "succeeded"
    prompt = desk.calls[2]["prompt"]
    assert prompt.startswith("the task\n") and "do not repeat" in prompt


def test_retry_continues_the_conversation_of_a_job_whose_runner_died(desk):
    desk.play({"run": "echo $$ > pid; sleep 600"}, {})
    job = desk.queue()
    shell = psutil.Process(pid_in(desk.work / "pid"))
    until(lambda: desk.show(job).progress)
    _agent, _driver, runner, *_ = shell.parents()
    runner.kill()
    assert desk.box.wait(job).state == "lost"
    assert desk.retry(job).delegation.conversation == desk.calls[0]["conversation"]

import subprocess
from pathlib import Path

import pytest

from tests.agents.record import AGENTS, ANSWER
from tests.support.waiting import until
from waved_protocol.messages.delegation_record import Refusal, Tokens
from waved_protocol.messages.jobs import ListJobs


@pytest.mark.parametrize("agent", AGENTS)
def test_the_record_holds_the_answer_and_the_raw_stream_is_kept(desk, agent):
    job = desk.run(agent=desk.replay(agent, "answer"))
    record = job.delegation
    assert (job.state, job.timeout, record.answer) == ("succeeded", 1800, ANSWER)
    assert record.conversation and record.tokens == Tokens(input=100, output=20)
    assert record.conversation in Path(record.raw_path).read_text()


@pytest.mark.parametrize(
    ("agent", "recording", "reason"),
    [
        *((agent, "edit-refused", "changed nothing; --access edit would") for agent in AGENTS),
        *((agent, "bad-key", "key or login was refused") for agent in AGENTS),
        ("claude", "empty", "empty answer"),
        ("claude", "bad-request", "the model is retired"),
        ("claude", "turns", "maximum number of turns"),
    ],
)
def test_work_that_was_not_done_fails_with_its_reason(desk, agent, recording, reason):
    job = desk.run(agent=desk.replay(agent, recording), access="read")
    assert job.state == "failed" and reason in job.reason


def test_a_plain_agent_that_says_nothing_fails(desk):
    assert desk.run("echo", agent="sh").reason == "sh gave an empty answer"


def test_colours_and_redrawn_text_stay_out_of_the_progress_and_the_reason(desk):
    job = desk.run(r"printf '10%%\r\033]0;x\007\033[31mbroken\033[0m\n' >&2; exit 3", agent="sh")
    assert (job.progress, job.reason) == ("broken", "sh failed: it ended with exit code 3: broken")


def test_a_refused_command_is_reported_and_fails_nothing(desk):
    desk.play({"refused": "Bash"})
    done = desk.wavectl("delegate", "--prompt=x", check=0)
    assert "refused: Bash python3 -V (to allow it: --allow python3)" in done.stderr
    record = desk.show(int(done.stderr.split()[2])).delegation
    assert record.refusals == [Refusal("Bash", "python3 -V", "--allow python3")]


@pytest.mark.parametrize(
    ("command", "state"),
    [("touch new", "succeeded"), ("rm old", "succeeded"), ("touch cache/junk", "failed")],
)
def test_a_refused_edit_is_forgiven_if_real_files_changed(desk, command, state):
    setup = "git init -q; mkdir cache; echo cache > .gitignore; touch old; git add old"
    subprocess.run(setup, shell=True, cwd=desk.work, check=True)
    # The file system's clock ticks coarsely: let it pass the setup.
    before, clock = (desk.work / "old").stat().st_ctime_ns, desk.home / "clock"
    until(lambda: clock.touch() or clock.stat().st_ctime_ns > before)
    desk.play({"refused": "Write", "run": command})
    assert desk.run().state == state


def test_a_refused_edit_is_forgiven_if_only_the_answer_is_wanted(desk):
    desk.play({"refused": "Write"})
    job = desk.run(access="read", answer_only=True)
    assert (job.state, len(job.delegation.refusals)) == ("succeeded", 1)


def test_a_server_that_the_agent_leaves_behind_does_not_hold_the_job(desk):
    job = desk.run("sleep 600 & echo started", agent="sh")
    assert (job.state, job.delegation.answer) == ("succeeded", "started")


def test_an_answer_that_arrives_after_the_agents_exit_is_whole(desk):
    # As from a wrapper that logs through `tee`. The pipe ends only when the agent has exited.
    relay = "mkfifo pipe; { rest=$(cat pipe); sleep 0.1; echo $rest; } & exec > pipe"
    job = desk.run(f"echo first; {relay}; echo second", agent="sh")
    assert (job.state, job.delegation.answer) == ("succeeded", "first\nsecond")


def test_a_long_answer_is_whole_in_show_and_short_in_list(desk):
    job = desk.run("é" * 50_000, agent="echo")
    assert (job.delegation.answer, job.delegation.answer_cut) == ("é" * 50_000, False)
    [listed] = desk.box.client.call(ListJobs(jobs=[job.id])).jobs
    assert (listed.delegation.answer, listed.delegation.answer_cut) == ("é" * 250, True)


def test_progress_is_seen_while_the_agent_works(desk):
    desk.play({"say": "Thinking it over.", "stall": True})
    job = desk.queue()
    [event] = until(lambda: desk.box.events("job_progress", job=job))
    assert event["progress"] == "Thinking it over."
    assert desk.show(job).delegation.conversation
    desk.box.client.cancel(job)


def test_access_maps_to_a_configured_agents_own_flags(desk):
    assert desk.run(agent="guarded").delegation.answer == "--touch"
    assert desk.run(agent="guarded", access="read").delegation.answer == "--look"
    assert not desk.run(agent="echo", access="read").delegation.access_enforced


def test_a_failed_check_goes_back_to_the_same_conversation(desk):
    desk.play({"cost": 0.25, "answer": "Surely."}, {"cost": 0.5, "run": "touch ok"})
    job = desk.run(verify="echo no luck && test -e ok")
    first, second = desk.calls
    assert "--allowedTools=Bash(test -e ok)" in first["argv"]
    assert second["conversation"] == first["conversation"] and "no luck\n" in second["prompt"]
    assert (job.state, job.cost, job.delegation.answer) == ("succeeded", 0.75, "Done.")
    assert (job.delegation.verification.passed, job.delegation.verification.runs) == (True, 2)


def test_the_check_decides_after_a_bounded_number_of_tries(desk):
    job = desk.run(agent="echo", verify="echo broken; exit 7", verify_retries=1)
    check = job.delegation.verification
    assert (job.state, check.runs, check.exit_code, check.output) == ("failed", 2, 7, "broken\n")
    assert job.delegation.answer.count("the task") == 1 and "broken" in job.delegation.answer


def test_a_passing_check_outranks_a_refusal_but_not_an_api_error(desk):
    desk.play({"refused": "Write"}, {"error": "overloaded"})
    assert desk.run(verify="true").state == "succeeded"
    job = desk.run(verify="true")
    assert (job.state, job.delegation.verification.runs) == ("failed", 0)


def test_a_delegation_outlives_the_daemon(own_desk):
    desk = own_desk
    desk.play({"cost": 0.5, "run": "until test -e go; do sleep 0.02; done; touch gone"})
    job = desk.queue()
    until(lambda: desk.show(job).progress)
    desk.box.kill()
    (desk.work / "go").touch()
    until((desk.work / "gone").exists)
    done = desk.box.start().wait(job)
    assert (done.state, done.cost, done.delegation.answer) == ("succeeded", 0.5, "Done.")
    assert len(desk.calls) == 1

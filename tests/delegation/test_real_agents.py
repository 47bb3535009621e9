"""The makers' own programs, run by a real daemon against the mock model.

Claude Code and Codex by default; WAVED_TEST_AGENT_NAMES chooses others, such as `gemini,opencode`.
"""

import os

import pytest

from tests.support.mock_model import Fail, Say, Shell, Write
from tests.support.sandbox import Sandbox
from tests.support.waiting import until
from waved_protocol.messages.delegation import Delegate
from waved_protocol.messages.delegation_record import Tokens

pytestmark = pytest.mark.slow

CONFIG = "[delegation]\nlimit_wait = 0.1\n[jobs]\nkill_grace = 30"
NAMES = os.environ.get("WAVED_TEST_AGENT_NAMES", "claude,codex").split(",")


class Real:
    def __init__(self, box, model, agent):
        self.box, self.model, self.agent, self.work = box, model, agent, box.work

    def queue(self, prompt="the task", **fields):
        place = {"cwd": str(self.work), "env": self.box.env}
        return self.box.client.call(Delegate(agent=self.agent, prompt=prompt, **place, **fields)).id

    def run(self, prompt="the task", **fields):
        return self.box.client.wait(self.queue(prompt, **fields), 170)


def only(*names):
    return pytest.mark.parametrize("real", [n for n in NAMES if n in names], indirect=True)


every = only(*NAMES)


@pytest.fixture
def real(request, island):
    island.needs(request.param)
    with Sandbox(env=island.env, prefix=island.enter) as box:
        yield Real(box.start(CONFIG), island.model, request.param)


@every
def test_a_long_prompt_arrives_whole_and_resuming_counts_nothing_twice(real):
    prompt = '/clear don\'t\n$(x) "y" !z ' + "naïve " * 50_000 + "end"
    answer = " ".join(map(str, range(50_000)))
    real.model.play(Say(answer), Say("Two."))
    done = real.box.wavectl("delegate", "--agent", real.agent, input=prompt, check=0)
    assert done.stdout == f"{answer}\n" and real.model.turns[0].mentions(prompt)
    first, second = real.box.client.show(1), real.run("and then?", resume=1)
    assert (second.reason, second.delegation.answer) == (None, "Two.")
    assert real.model.turns[-1].mentions(prompt[:100]) and real.model.turns[-1].mentions(
        "and then?"
    )
    assert second.delegation.tokens == first.delegation.tokens == Tokens(input=100, output=20)
    assert second.cost == first.cost


@every
def test_read_access_changes_nothing_and_the_default_edits(real):
    note = real.work / "note.txt"
    real.model.play(Write(str(note), "hi\n"), Say("Done!"), Write(str(note), "hi\n"), Say("Done!"))
    refused = real.run(access="read")
    assert (refused.state, note.exists()) == ("failed", False)
    assert "--access edit" in refused.reason
    assert (real.run().state, note.read_text()) == ("succeeded", "hi\n")


@every
def test_the_agent_may_run_the_check_and_hears_when_it_fails(real):
    (real.work / "check.py").write_text("print('checking')\nopen('fixed')")
    check = "python3 check.py && python3 -c 'print((2))'"
    real.model.play(Shell(check), Say("Surely."), Write(f"{real.work}/fixed", "x"), Say("Fixed."))
    job = real.run(verify=check)
    assert (job.state, job.delegation.answer, job.delegation.refusals) == (
        "succeeded",
        "Fixed.",
        [],
    )
    assert "checking" in real.model.turns[1].results[0]
    assert real.model.turns[2].mentions("FileNotFoundError")
    assert job.delegation.tokens == Tokens(input=400, output=80)


@every
def test_a_bad_key_fails_without_the_agents_long_retries(real):
    real.model.play(Fail(401))
    assert "key or login was refused" in real.run().reason
    assert len(real.model.turns) <= 6


@every
def test_after_a_rate_limit_the_conversation_goes_on(real):
    def script(turn):
        if turn.mentions("do not repeat"):
            return Say("Finished.")
        return Fail(429) if turn.results else Write(f"{real.work}/half", "x")

    real.model.script = script
    job = real.run()
    assert (job.state, job.attempt, job.delegation.answer) == ("succeeded", 2, "Finished.")
    assert real.model.turns[-1].mentions("the task") and real.model.turns[-1].results


@only("claude", "gemini", "opencode")
def test_a_command_runs_only_once_it_is_allowed(real):
    command = Shell("python3 -m this")
    real.model.play(command, Say("No."), command, Say("Yes."))
    assert real.run().delegation.refusals[0].mend.startswith("--allow ")
    assert real.run(allow=["python3 -m"]).delegation.refusals == []
    assert "Zen of Python" in real.model.turns[-1].results[0]


@only("claude", "opencode")
def test_a_budget_stops_the_agent(real):
    real.model.play(Shell("ls"))
    job = real.run(budget=0.002, allow=["ls"])
    assert "budget is spent" in job.reason and job.cost >= 0.002


@only("claude")
def test_a_cancelled_job_has_its_cost_and_retry_continues_it(real):
    real.model.play(Shell("touch begun && sleep 600"), Say("Finished."))
    job = real.queue(allow=["sleep"])
    until((real.work / "begun").exists)
    cancelled = real.box.client.cancel(job)
    again = real.box.wait(int(real.box.wavectl("retry", job, check=0).stdout))
    assert again.delegation.conversation == cancelled.delegation.conversation
    assert (again.state, again.cost) == ("succeeded", cancelled.cost) and again.cost > 0


@only("claude")
def test_read_access_outranks_the_users_own_settings(real):
    settings = real.work / ".claude" / "settings.local.json"
    settings.parent.mkdir()
    settings.write_text('{"permissions": {"allow": ["Write", "Edit"]}}')
    real.model.play(Write(f"{real.work}/note.txt", "hi"), Say("Done!"))
    assert real.run(access="read").state == "failed"
    assert not (real.work / "note.txt").exists()

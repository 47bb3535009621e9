import pytest

from tests.support.python_patch import AdjustableClock
from tests.support.waiting import until
from tests.waves.simulation import plan
from tests.waves.stage import CONFIG, HOLD, Stage, task
from tests.worktrees.scripted import CONFIG as AGENT_CONFIG
from waved_protocol.messages.delegation import Delegate

TWO_HOURS = 7200


@pytest.fixture
def clock(sandbox):
    return AdjustableClock(sandbox)


def test_retry_delay_is_unaffected_by_clock_set_back(sandbox, clock):
    job = sandbox.start().submit("test -e ran || { touch ran; false; }", retries=1)
    until(lambda: sandbox.events("job_requeued"), "the first attempt")
    clock.set_offset(-TWO_HOURS)
    assert sandbox.wait(job).state == "succeeded"


@pytest.mark.slow
def test_delay_is_unaffected_by_clock_set_back_while_daemon_is_down(sandbox, clock):
    job = sandbox.start().submit("true", delay=1)
    sandbox.kill()
    clock.set_offset(-TWO_HOURS)
    assert sandbox.start().wait(job).state == "succeeded"


@pytest.mark.slow
def test_usage_limit_is_lifted_on_time_after_clock_set_back(sandbox, clock):
    prompt = "test -e seen && echo real || echo 'Usage limit reached, resets in 1s'; touch seen"
    request = Delegate(agent="sh", prompt=prompt, cwd=str(sandbox.work), env=sandbox.env)
    job = sandbox.start(AGENT_CONFIG).client.call(request).id
    until(lambda: sandbox.events("agent_limited"), "the limit")
    clock.set_offset(-TWO_HOURS)
    assert sandbox.client.output(sandbox.wait(job).id) == b"real\n"


@pytest.mark.slow
def test_wave_max_time_is_unaffected_by_clock_set_back(sandbox, clock):
    stage = Stage(sandbox.start(CONFIG))
    stage.answers(plan(task("a", HOLD)))
    stage.start("--detach", "--max-time", "1s", check=0)
    clock.set_offset(-TWO_HOURS)
    until(lambda: stage.status()["state"] == "out_of_time", "the wave's end")


@pytest.mark.slow
def test_rule_debounce_is_unaffected_by_clock_set_back(sandbox, clock):
    sandbox.start('[rules.ping]\ntype = "custom"\ndebounce = "500ms"\nrun = "true"')
    sandbox.client.publish("ping")
    sandbox.client.status()
    clock.set_offset(-TWO_HOURS)
    assert until(lambda: sandbox.events("rule_fired"), "the rule")[0]["rule"] == "ping"

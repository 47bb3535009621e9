import json

import pytest

from tests.support.waiting import until
from tests.waves.simulation import PROMISE, plan
from tests.waves.stage import CONFIG, Stage, task
from waved_protocol.errors import WavedError
from waved_protocol.messages.jobs import Retry

PRINT_TARGET = "echo ${TARGET:-production}"


def streamed(box, line, script):
    request = {"op": "submit", "argv": ["sh", "-c", script], "cwd": str(box.work)}
    return line.ask(**request, stdin_stream=True)["result"]["id"]


def test_a_retry_gets_the_input_that_was_streamed(shared):
    with shared.connect() as line:
        job = streamed(shared, line, "cat; false")
        line.ask(op="stdin", job=job, offset=0, data="YWxs", end=True)
    again = shared.client.call(Retry(job=shared.wait(job).id))
    assert shared.client.output(shared.wait(again.id).id) == b"all"


@pytest.mark.parametrize("script", ["head -c 1; false", "cat; false"])
def test_a_job_is_not_retried_on_a_part_of_its_input(shared, script):
    with shared.connect() as line:
        job = streamed(shared, line, script)
        line.ask(op="stdin", job=job, offset=0, data="cGFydA==")
        if script.startswith("head"):
            shared.wait(job)
    shared.wait(job)
    with pytest.raises(WavedError, match="run it again"):
        shared.client.call(Retry(job=job))


def retry_and_read_output(sandbox, job, *options, env=None):
    retried = sandbox.wait(sandbox.json("retry", job, *options, env=env))
    return retried.id, sandbox.client.output(retried.id).decode()


def test_retry_keeps_explicit_variables_through_restart_and_further_retries(waved):
    script = f"{PRINT_TARGET} $REGION $INHERITED; false"
    options = ("--env", "TARGET=staging", "--env", "REGION=eu")
    waved.wavectl("run", *options, "-c", script, env={"INHERITED": "first"}, check=1)
    waved.restart()
    env = {"TARGET": "inherited", "INHERITED": "second"}
    second, output = retry_and_read_output(waved, 1, "--env", "REGION=us", env=env)
    assert output == "staging us second\n"
    waved.wavectl("clean", 1, check=0)
    assert retry_and_read_output(waved, second)[1] == "staging us\n"


def test_retry_is_rejected_if_explicit_variables_are_unreadable(shared):
    job = shared.wait(shared.submit("false", set_env={"TARGET": "staging"})).id
    (shared.state / "jobs" / "0" / f"{job}.env").unlink()
    assert f"{job}.env" in shared.wavectl("retry", job, check=1).stderr


def test_retry_keeps_every_option(shared):
    options = ("--delay", "1h", "--queue", "slow", "--priority", "3", "--timeout", "9s")
    options += ("--retries", "2", "--label", "night", "--keep", "--notify", "--cwd", "/")
    original = shared.json("submit", "--json", *options, "true")
    shared.client.cancel(original["id"])
    retried = shared.json("retry", "--json", original["id"])
    assert retried["held"] == "delayed"
    different = {name for name in original if original[name] != retried[name]}
    assert different == {"id", "key", "queued_at"}
    shared.client.cancel(retried["id"])
    assert shared.wait(shared.json("retry", "--delay", "0", retried["id"])).state == "succeeded"


def test_retry_keeps_variables_of_rule(sandbox):
    rule = f"[rules.deploy]\ntype = 'custom'\nrun = '{PRINT_TARGET} $WAVED_RULE'"
    sandbox.start(f"{rule}\nenv.TARGET = 'staging'").client.publish("ping")
    job = sandbox.wait(until(lambda: sandbox.events("rule_fired"))[0]["job"]).id
    assert retry_and_read_output(sandbox, job)[1] == "staging deploy\n"


@pytest.mark.slow
def test_resumed_wave_and_its_retried_task_keep_explicit_variables(sandbox):
    stage = Stage(sandbox.start(CONFIG))
    stage.answers(PROMISE)
    stage.run("--env", "TARGET=staging")
    sandbox.restart()
    stage.answers(plan(task("a", PRINT_TARGET)), PROMISE)
    job = json.loads(stage.wave("resume", "--json", check=0).stdout)["tasks"][0]["job"]
    assert sandbox.client.output(job) == b"staging\n"
    assert retry_and_read_output(sandbox, job)[1] == "staging\n"

    sandbox.stop()
    sandbox.start(f'{CONFIG}\n[jobs]\nkeep_for = "1ms"')
    until(lambda: not list((sandbox.state / "environments").iterdir()), "the wave's removal")

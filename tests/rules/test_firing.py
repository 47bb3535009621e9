import json
import signal
import sqlite3
import time
from contextlib import closing

import pytest

from tests.support.waiting import until

PING = '[rules.ping]\ntype = "custom"\nwhen.name = "ping"\nrun = "cat"\n'


def data(events):
    return [event["data"] for event in events]


def test_the_event_arrives_on_stdin_and_no_shell_reads_it(sandbox, ruled):
    sandbox.start(PING)
    text = f"$(touch {sandbox.work}/a) '; touch {sandbox.work}/b; \"\n\x1b[2J é"
    sandbox.client.publish("other", 1)
    seq = sandbox.client.publish("ping", text)
    assert ruled.events("ping", 1) == sandbox.events("custom", since=seq - 1)
    assert list(sandbox.work.iterdir()) == []
    (job,) = ruled.jobs("ping", 1)
    assert (job.origin, job.queue, job.cwd) == ("rule", "rules", str(sandbox.home))
    (fired,) = sandbox.events("rule_fired")
    assert (fired["rule"], fired["event"], fired["job"]) == ("ping", seq, job.id)


@pytest.mark.slow
def test_a_job_gets_its_rules_variables_and_no_secret_of_the_daemon(sandbox, ruled):
    config = PING.replace('"cat"', '["env"]') + 'env.URL = "here"'
    sandbox.start(config, env={"API_KEY": "secret", "DISPLAY": ":7"})
    sandbox.client.publish("ping")
    (output,) = ruled.outputs("ping", 1)
    assert {"URL=here", "WAVED_RULE=ping", "DISPLAY=:7"} <= set(output.splitlines())
    assert "secret" not in output


def test_a_rule_starts_from_now_when_added_switched_on_or_changed(sandbox, ruled):
    def reload(config):
        sandbox.configure(config)
        sandbox.wavectl("reload", check=0)

    other = PING.replace("rules.ping", "rules.other").replace('"ping"', '"never"')
    sandbox.start(other).client.publish("ping", "before")
    reload(other + PING)
    sandbox.client.publish("ping", 1)
    ruled.jobs("ping", 1)
    reload(other + PING + "enabled = false")
    sandbox.client.publish("ping", "while off")
    sandbox.client.publish("pong", "before the change")
    sandbox.kill()
    sandbox.start(other + PING.replace('= "ping"', '= ["ping", "pong"]'))
    sandbox.client.publish("pong", 2)
    assert data(ruled.events("ping", 2)) == [1, 2]


def test_whatever_a_rule_causes_is_ignored_by_every_rule(sandbox, ruled):
    sandbox.start("""
        [rules.busy]
        type = ["custom", "job_finished"]
        run = "wavectl publish again && wavectl run -- wavectl publish deeper"
        [rules.witness]
        type = ["custom", "job_*"]
        run = "cat"
    """)
    sandbox.client.publish("first")
    assert ruled.jobs("busy", 1)[0].state == "succeeded"
    assert [event["name"] for event in sandbox.events("custom")] == ["first", "again", "deeper"]
    sandbox.client.publish("last")
    assert [event["name"] for event in ruled.events("witness", 2)] == ["first", "last"]
    assert len(ruled.jobs("busy", 2)) == 2


@pytest.mark.slow
def test_a_wave_that_a_rule_starts_is_the_rules_too(sandbox, ruled):
    sandbox.start("""
        [agents.done]
        argv = ["echo", "<wave-complete>DONE</wave-complete>"]
        [rules.starter]
        type = "custom"
        when.name = "start"
        run = "wavectl wave start --agent done --detach goal"
        [rules.witness]
        type = ["custom", "job_*", "wave_*"]
        run = "cat"
    """)
    sandbox.client.publish("start")
    until(lambda: sandbox.events("wave_finished"))
    sandbox.client.publish("last")
    assert [event.get("name") for event in ruled.events("witness", 2)] == ["start", "last"]


def test_the_rate_cap_holds_across_a_crash_and_is_reported_once(sandbox, ruled):
    sandbox.start(PING + 'rate = "2/h"')
    with sandbox.connect() as line:
        line.ask(op="publish", events=[{"name": "ping", "data": number} for number in range(5)])
    assert data(ruled.events("ping", 2)) == [0, 1]
    until(lambda: ruled.status("ping").limited == 3)
    sandbox.restart()
    sandbox.client.publish("ping", 5)
    until(lambda: ruled.status("ping").limited == 4)
    assert ruled.status("ping").fired == 2
    assert len(sandbox.events("rule_dropped")) == 1
    assert "rule ping: events were dropped by its rate of 2/h" in sandbox.client.status().notices
    sandbox.wavectl("reload", check=0)
    assert sandbox.client.status().notices == []


def test_a_debounce_fires_for_the_last_event_even_across_a_crash(sandbox, ruled):
    sandbox.start(PING + 'debounce = "200ms"')
    with sandbox.connect() as line:
        line.ask(op="publish", events=[{"name": "ping", "data": number} for number in range(50)])
    sandbox.restart()
    assert data(ruled.events("ping", 1)) == [49]
    assert ruled.status("ping").debounced == 49


def test_an_event_that_went_stale_while_the_daemon_was_down_is_skipped(sandbox, ruled):
    sandbox.start(PING).stop()
    line = b'{"seq":%d,"type":"custom","ts":1000,"name":"ping","data":"old"}\n'
    with closing(sqlite3.connect(sandbox.state / "waved.db")) as db, db:
        (seq,) = db.execute("SELECT coalesce(max(last_seq), 0) + 1 FROM event_batches").fetchone()
        row = (seq, seq, int(time.time() * 1000), line % seq)
        db.execute("INSERT INTO event_batches VALUES (?, ?, ?, ?, 0)", row)
    sandbox.start().client.publish("ping", "new")
    assert data(ruled.events("ping", 1)) == ["new"]
    assert ruled.status("ping").stale == 1


@pytest.mark.parametrize(
    "ending", [signal.SIGKILL, pytest.param(signal.SIGTERM, marks=pytest.mark.slow)]
)
def test_each_event_fires_once_when_the_daemon_dies_in_the_middle(sandbox, ruled, ending):
    sandbox.start(PING)
    for burst in range(2):
        with sandbox.connect() as line:
            events = [{"name": "ping", "data": 20 * burst + number} for number in range(20)]
            line.ask(op="publish", events=events)
        sandbox.stop(ending)
        sandbox.start()
    assert data(ruled.events("ping", 40)) == list(range(40))
    assert ruled.status("ping").fired == 40


@pytest.mark.slow
def test_a_refused_job_is_reported_and_the_rule_goes_on(sandbox, ruled):
    folder = sandbox.work / "later"
    sandbox.start(PING + f'cwd = "{folder}"')
    sandbox.client.publish("ping", 1)
    assert "there is no folder" in until(lambda: ruled.status("ping").problem)
    folder.mkdir()
    sandbox.client.publish("ping", 2)
    assert data(ruled.events("ping", 1)) == [2]
    assert (ruled.status("ping").failed, ruled.status("ping").problem) == (1, None)


def test_a_delegation_is_read_only_and_gets_the_event_and_the_output(sandbox, ruled):
    sandbox.start("""
        [agents.echo]
        argv = ["sh", "-c", 'echo "$@"; pwd; cat', "sh"]
        access = { read = ["--look"], edit = ["--touch"] }
        [rules.explain]
        type = "job_finished"
        when.exit_code.not = 0
        delegate = "Explain."
        agent = "echo"
        cwd = "event"
        with_output = true
    """)
    sandbox.wait(sandbox.submit("true"))
    failed = sandbox.submit(r"printf '\033]0;title\007\033[31m%s\n' $((6 * 7)) >&2; exit 3")
    (answer,) = ruled.outputs("explain", 1)
    assert answer.startswith(f"--look\n{sandbox.work}\nExplain.")
    assert json.loads(answer.partition("<event>")[2].partition("</event>")[0])["job"] == failed
    assert "<output>\n42\n</output>" in answer

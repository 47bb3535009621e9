import json
import os
import subprocess

import psutil

from tests.support.programs import needs
from tests.support.waiting import PATIENCE, until


def publish(line, count, size=0):
    events = [{"name": "n", "data": os.urandom(size // 2).hex()} for _ in range(count)]
    return line.ask(op="publish", events=events)["result"]["seq"]


def test_the_documented_exchange(waved):
    with waved.connect() as line:
        job = line.ask(id=1, op="submit", argv=["true"], cwd="/", env={"PATH": "/bin"}, on="local")
        assert (job["id"], job["result"]["state"]) == (1, "queued")
        assert line.ask(id=2, op="wait", job=1)["result"]["exit_code"] == 0
        line.send(id=3, op="publish", events=[{"name": "deploy", "data": {"env": "prod"}}])
        line.send(id=4, op="subscribe", since=2, types=["job_*", "custom"])
        assert [line.receive(), line.receive()] == [
            {"id": 3, "result": {"seq": 4}},
            {"id": 4, "result": {"seq": 4}},
        ]
        finished, custom = line.receive(), line.receive()
    assert {"seq": 3, "type": "job_finished", "job": 1, "cost": None}.items() <= finished.items()
    assert {"label", "queue", "agent", "reason", "duration"} <= finished.keys()
    assert custom == {
        "seq": 4,
        "type": "custom",
        "ts": custom["ts"],
        "name": "deploy",
        "data": {"env": "prod"},
    }


def test_filters_select_the_same_live_and_in_replay(shared):
    since = shared.client.status().seq
    with shared.connect() as line:
        first = shared.submit("true")
        line.ask(op="subscribe", types=["job_fin*"], job=first + 1)
        shared.client.publish("noise")
        shared.wait(shared.submit("true", after=[first]))
        live = line.receive()
    assert (live["type"], live["job"]) == ("job_finished", first + 1)
    assert shared.events("job_fin*", job=first + 1, since=since) == [live]
    assert shared.events(terminal="elsewhere", since=since) == []


def test_replay_can_start_inside_a_batch(shared):
    with shared.connect() as line:
        last = publish(line, 5000, size=100)
    assert [event["seq"] for event in shared.events(since=last - 2501)] == list(
        range(last - 2500, last + 1)
    )


def test_history_pages_join_up(shared):
    with shared.connect() as line:
        last = publish(line, 25)
        since, seen = last - 25, []
        while since < last:
            page = line.ask(op="history", since=since, limit=10)["result"]
            since, seen = page["seq"], seen + [event["seq"] for event in page["events"]]
    assert seen == list(range(last - 24, last + 1))


def test_data_is_passed_on_exactly_and_stays_on_one_line(shared):
    with shared.connect() as line:
        line.ask(op="subscribe")
        line.socket.sendall(
            b'{"op":"publish","events":[{"name":"%s","data":{"n":\r123456789012345678901234567890}}]}\n'
        )
        lines = line.reader.readline() + line.reader.readline()
    assert b'"name":"%s","data":{"n": 123456789012345678901234567890}}\n' in lines


def test_large_batches_are_stored_small_and_replay_as_they_were_sent(waved):
    events = [{"name": "n", "data": {"n": n, "text": "50% done\n{" * 40}} for n in range(20_000)]
    with waved.connect() as live, waved.connect() as line:
        live.ask(op="subscribe")
        line.ask(op="publish", events=events)
        sent = [live.reader.readline() for _ in events]
    assert [json.loads(each)["data"] for each in sent] == [event["data"] for event in events]
    waved.restart()
    with waved.connect() as replay:
        replay.ask(op="subscribe", since=json.loads(sent[7_000])["seq"], types=["custom"])
        assert [replay.reader.readline() for _ in sent[7_001:]] == sent[7_001:]
    stored = sum(file.stat().st_size for file in waved.state.glob("waved.db*"))
    assert stored < sum(map(len, sent)) / 4


def test_a_reader_that_stalls_gets_everything_and_costs_little(waved):
    with waved.connect() as slow, waved.connect() as line:
        slow.ask(op="subscribe")
        publish(line, 1000, size=1000)
        before = psutil.Process(waved.daemon.pid).memory_info().rss
        for _ in range(60):
            last = publish(line, 1000, size=1000)
        assert psutil.Process(waved.daemon.pid).memory_info().rss - before < 25e6
        assert all(
            slow.reader.readline().startswith(b'{"seq":%d,' % seq) for seq in range(1, last + 1)
        )


def test_a_cursor_older_than_retention_gets_a_gap_whatever_its_filter(sandbox):
    sandbox.start('[events]\nmax_size = "200KiB"')
    with sandbox.connect() as line:
        for _ in range(100):
            last = publish(line, 100, size=1000)
    gap, *kept = sandbox.events()
    assert (gap["type"], gap["reason"], gap["first"]) == ("gap", "retention", 1)
    assert [event["seq"] for event in kept] == list(range(gap["seq"] + 1, last + 1))
    assert [event["type"] for event in sandbox.events("job_*")] == ["gap"]
    assert (sandbox.state / "waved.db").stat().st_size < 2e6


def test_seq_goes_on_after_every_event_has_expired(waved):
    last = waved.client.publish("old")
    waved.kill()
    waved.start('[events]\nmax_age = "1ms"')
    assert [event["type"] for event in waved.events()] == ["gap"]
    waved.restart()
    assert waved.client.publish("new") == last + 1


def test_a_cursor_from_another_store_gets_a_gap(shared):
    assert [event["reason"] for event in shared.events(since=10**9)] == ["unknown_cursor"]


def test_the_command_rides_through_restarts_with_no_hole_or_repeat(waved):
    tail = waved.start_wavectl("events", "--since", "0")
    waved.client.publish("first")
    seen = [json.loads(tail.stdout.readline())["seq"]]
    for restart in (waved.restart, lambda: (waved.stop(), waved.start())):
        with waved.connect() as line:
            publish(line, 300)
        restart()
    last = waved.client.publish("last")
    while seen[-1] < last:
        seen.append(json.loads(tail.stdout.readline())["seq"])
    assert seen == list(range(1, last + 1))


def test_the_command_ends_quietly_when_its_pipe_closes(shared):
    shared.client.publish("one")
    tail = shared.start_wavectl("events", "--since", "0")
    tail.stdout.readline()
    tail.stdout.close()
    assert (tail.wait(PATIENCE), tail.stderr.read()) == (0, b"")


def test_socat_and_jq_are_enough(shared):
    needs("socat", "jq")
    until(lambda: shared.client.status().subscribers == 0)
    script = (
        """echo '{"op":"subscribe","types":["custom"]}' """
        f"| socat -t 1000000 - UNIX-CONNECT:{shared.socket} "
        "| jq --unbuffered -r 'select(.seq) | .name'"
    )
    dashboard = shared.spawn(["sh", "-c", script], stdout=subprocess.PIPE)
    until(lambda: shared.client.status().subscribers)
    shared.wavectl("publish", "deployed", '{"env": "prod"}', check=0)
    assert dashboard.stdout.readline() == b"deployed\n"

import stat

import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.stats.conftest import ODD_QUEUE
from tests.support.tmux import PrivateTmux
from tests.support.waiting import until
from waved_protocol.messages.jobs import SetQueue
from waved_protocol.messages.stats import Metrics


def values(text, name, **labels):
    """As the official parser reads them."""
    return [
        sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
        if sample.name == f"waved_{name}" and labels.items() <= sample.labels.items()
    ]


def now(box, name, **labels):
    return values(box.client.call(Metrics()).text, name, **labels)


def test_counters_survive_clean_and_a_crash(counted):
    text = counted.wavectl("metrics", check=0).stdout
    assert all(family.type != "unknown" for family in text_string_to_metric_families(text))
    assert values(text, "jobs_total", queue="default", agent="", outcome="failed") == [1]
    assert values(text, "jobs_total", agent="paid", outcome="failed") == [0]
    assert values(text, "jobs_total", queue=ODD_QUEUE, outcome="succeeded") == [1]
    assert values(text, "job_cost_dollars_total") == [0.5]
    assert values(text, "job_tokens_total", direction="input") == [200]
    buckets = values(text, "job_duration_seconds_bucket", queue="default", agent="")
    assert buckets == sorted(buckets)
    assert (
        buckets[-1:] == values(text, "job_duration_seconds_count", queue="default", agent="") == [2]
    )


def test_queue_depth_subscriber_lag_and_gaps(waved):
    waved.client.call(SetQueue(paused=True))
    waved.submit("true")
    assert now(waved, "queue_depth", queue="default") == now(waved, "queue_paused") == [1]
    with waved.connect() as stalled:
        stalled.ask(op="subscribe", since=10**9)
        assert stalled.receive()["type"] == "gap"
        for _ in range(20):
            waved.client.publish("large", "x" * 100_000)
        assert now(waved, "subscribers") == [1]
        assert 0 < now(waved, "subscriber_lag_events")[0] < 20
    assert now(waved, "subscriber_gaps_total", reason="unknown_cursor") == [1]


@pytest.mark.slow
def test_a_terminals_reconnects_and_gaps_survive_a_crash(sandbox):
    tmux = PrivateTmux(sandbox.root, sandbox.env)
    try:
        tmux.new_session("dev")
        sandbox.start(tmux.config())
        until(lambda: sandbox.events("terminal_connected"))
        assert now(sandbox, "terminal_reconnects_total", terminal="tmux") == [0]
        tmux.kill_server()
        until(lambda: sandbox.events("terminal_disconnected"))
        tmux.new_session("dev")
        until(lambda: now(sandbox, "terminal_reconnects_total", terminal="tmux") == [1])
        tmux("detach-client", "-s", "dev")
        until(lambda: now(sandbox, "terminal_gaps_total", terminal="tmux") >= [1])
        sandbox.restart()
        assert now(sandbox, "terminal_reconnects_total", terminal="tmux") >= [1]
        until(
            lambda: (
                now(sandbox, "terminal_gaps_total", terminal="tmux") == [len(sandbox.events("gap"))]
            )
        )
    finally:
        tmux.close()


def test_the_textfile_follows_the_daemon_down_and_up(sandbox):
    path = sandbox.work / "waved.prom"
    assert "not running" in sandbox.wavectl("metrics", "--textfile", path, check=1).stderr
    assert values(path.read_text(), "up") == [0]
    path.unlink()
    sandbox.start_wavectl("metrics", "--textfile", path, "--every", "100ms", umask=0o077)
    until(path.exists)
    sandbox.start()
    until(lambda: values(path.read_text(), "up") == [1])
    assert stat.S_IMODE(path.stat().st_mode) == 0o644


def test_textfile_with_unchanged_content_becomes_readable(sandbox):
    path = sandbox.work / "waved.prom"
    sandbox.wavectl("metrics", "--textfile", path, check=1)
    path.chmod(0o600)
    sandbox.wavectl("metrics", "--textfile", path, umask=0o077, check=1)
    assert stat.S_IMODE(path.stat().st_mode) == 0o644


def test_bad_options_are_named(counted):
    assert "needs --textfile" in counted.wavectl("metrics", "--every", "1s", check=1).stderr
    refusal = counted.wavectl("metrics", "--textfile", "none/a.prom", "--every", "1s", check=1)
    assert "cannot write none/a.prom: No such file" in refusal.stderr

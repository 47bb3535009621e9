import sqlite3
from contextlib import closing
from datetime import date, timedelta

import pytest

from waved_protocol.messages.stats import Stats


def test_totals_survive_clean_and_a_crash(counted):
    total = counted.json("stats", "--json")["total"]
    durations = [job.duration for job in counted.records if job.duration is not None]
    assert total["states"] == {"succeeded": 4, "failed": 1, "skipped": 1}
    assert (total["jobs"], total["ran"], total["cost"]) == (6, 5, 0.5)
    assert (total["input_tokens"], total["output_tokens"]) == (200, 40)
    assert total["seconds"] == pytest.approx(sum(durations), abs=1e-5)
    assert total["mean_seconds"] == pytest.approx(sum(durations) / 5, abs=1e-5)
    assert total["longest_seconds"] == max(durations)


def test_a_cost_that_nobody_reported_is_null(counted):
    rows = counted.json("stats", "--by", "agent", "--json")["rows"]
    assert [(row["agent"], row["jobs"], row["cost"]) for row in rows] == [
        (None, 4, None),
        ("paid", 2, 0.5),
    ]


def test_tables_keep_a_queues_name_on_one_line(counted):
    lines = counted.wavectl("stats", "--by", "queue,agent", check=0).stdout.splitlines()
    assert [line.split("\t")[:6] for line in lines] == [
        ['a "b" \\c\\nd', "-", "1", "1", "0", "0"],
        ["default", "-", "3", "1", "1", "1"],
        ["default", "paid", "2", "2", "0", "0"],
    ]
    summary = counted.wavectl("stats", "--all", "--agent", "paid", check=0).stdout
    assert summary.startswith("jobs ended: 2 succeeded, $0.50\n")
    assert "\nAGENT\tJOBS\tOK\t" in summary


@pytest.mark.slow
def test_a_job_counts_once_through_attempts_retries_and_old_days(sandbox):
    sandbox.start("[jobs]\nretry_delay = 0")
    job = sandbox.wait(sandbox.submit("false", retries=2))
    sandbox.wait(int(sandbox.wavectl("retry", job.id, check=0).stdout))
    assert sandbox.client.call(Stats()).total.states == {"failed": 2}
    with closing(sqlite3.connect(sandbox.state / "waved.db")) as db, db:
        db.execute("UPDATE OR IGNORE job_totals SET day = ?", [str(date.today() - timedelta(40))])
    assert sandbox.json("stats", "--json")["total"]["jobs"] == 0
    assert sandbox.json("stats", "--all", "--json")["total"]["jobs"] == 2


@pytest.mark.parametrize("args", [("--by", "label"), ("--days", "0")])
def test_bad_options_are_named(counted, args):
    assert args[0] in counted.wavectl("stats", *args, check=2).stderr

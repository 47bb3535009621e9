"""Compares what clients were told with what really happened. Each check yields violations."""

import errno
import itertools
import json
import os
from collections import Counter, defaultdict
from dataclasses import dataclass, field

from tests.faults.traffic import LAST_EVENT

CLOCK_SLACK_MS = 50
# Far more than a job and the faults that may overlap it take.
HELD_UP_SECONDS = 60
NO_ROOM = [f"cannot store its {what}: {os.strerror(errno.ENOSPC)}" for what in ("input", "output")]
TELLING_FIELDS = ("id", "state", "exit_code", "attempt", "reason", "pane")


@dataclass
class Harm:
    """What was done that may rightly cost a job its result."""

    runners: set[str] = field(default_factory=set)
    full_disks: list[list[float]] = field(default_factory=list)

    def excuses(self, record, runners):
        if record.state == "lost" or record.reason == "its pane was closed":
            # A job that was ended before its first command has not named its runner.
            last = runners.get(record.attempt)
            return last in self.runners if last else bool(self.runners)
        return (record.reason or "") in NO_ROOM and any(
            began - CLOCK_SLACK_MS <= record.finished_at
            and (record.started_at or record.queued_at) <= ended + CLOCK_SLACK_MS
            for began, ended in self.full_disks
        )


def jobs(orders, signatures, harm):
    """`signatures` are the lines that the jobs themselves wrote: `TOKEN RUNNER.JOB.ATTEMPT`."""
    runs = defaultdict(list)
    for line in signatures:
        token, attempt_name = line.split()
        runner, _, attempt = attempt_name.split(".")
        runs[token].append((int(attempt), runner))
    for order in orders:
        if problem := _job_problem(order, runs[order.token], harm):
            facts = [getattr(order.record, name, None) for name in TELLING_FIELDS]
            yield f"{problem}: {order.token}, runs {runs[order.token]}, record {facts}"


def _job_problem(order, runs, harm):
    record, attempts = order.record, order.options.get("retries", 0) + 1
    if order.refusal:
        return f"a job that was refused ({order.refusal}) ran" if runs else None
    if record is None:
        return f"job {order.id} never ended"
    if len(dict(runs)) < len(runs) or len(runs) > min(attempts, record.attempt):
        return "a job ran twice"
    if seconds_to_its_end(record) > HELD_UP_SECONDS:
        return f"a job was held up for {seconds_to_its_end(record)} s"
    if harm.excuses(record, dict(runs)):
        return None
    if record.state != order.state:
        return f"a job that should have ended as {order.state} did not"
    if order.state in ("cancelled", "timed_out"):
        return None
    if record.attempt not in dict(runs) or record.attempt != attempts:
        return "a job ended without having run"
    if record.exit_code != order.exit_code or not order.output_is_exact:
        return "a job's answer is wrong"
    return None


def seconds_to_its_end(record):
    return (record.finished_at - record.queued_at) / 1000


def streams(subscribers, stored):
    """`stored` are the lines that the daemon still has. The first subscriber has no filter."""
    whole = _up_to_the_end(subscribers[0].lines)
    seqs = [json.loads(line)["seq"] for line in whole]
    if wrong := [pair for pair in enumerate(seqs, 1) if pair[0] != pair[1]]:
        yield "a subscriber got seq {1} in place of {0}".format(*wrong[0])
    kept = _up_to_the_end(stored)
    if not kept or kept != whole[-len(kept) :]:
        yield "the stored events are not those that were sent"
    for subscriber in subscribers[1:]:
        wanted = [*subscriber.types, "gap"]
        due = [line for line in whole if not subscriber.types or json.loads(line)["type"] in wanted]
        if _up_to_the_end(subscriber.lines) != due:
            yield f"the subscriber to {subscriber.types or 'everything'} saw another stream"


def _up_to_the_end(lines):
    return list(itertools.takewhile(lambda line: LAST_EVENT.encode() not in line, lines))


def publications(events, acknowledged, refused):
    stored = defaultdict(list)
    for event in events:
        if event.get("name") == "load":
            batch, position, size, _ = event["data"]
            stored[batch].append((position, size, event["seq"]))
    for batch, parts in stored.items():
        if [position for position, _, _ in parts] != list(range(parts[0][1])):
            yield f"batch {batch} was not stored whole and once"
        if batch in refused:
            yield f"batch {batch} was refused, yet stored"
    for batch, seq in acknowledged.items():
        if batch not in stored or stored[batch][-1][2] != seq:
            yield f"batch {batch} was acknowledged as seq {seq}, and is not there"


def job_events(events, orders):
    """Each accepted job is announced once and ends once, as its record says. No other is."""
    due = Counter()
    for order in orders:
        if order.record:
            due["job_queued", order.id, order.token, "queued"] += 1
            due["job_finished", order.id, order.token, order.record.state] += 1
    seen = Counter(
        (event["type"], event["job"], event["label"], event["state"])
        for event in events
        if event["type"] in ("job_queued", "job_finished")
    )
    yield from (f"missing event: {event}" for event in due - seen)
    yield from (f"surplus event: {event}" for event in seen - due)


def ticks(events):
    """The (life of the terminal, number) of each title from the user's pane, and each `gap`."""
    for event in events:
        if event["type"] == "title_changed" and event["title"].startswith("tick "):
            yield tuple(map(int, event["title"].split()[1:]))
        elif event["type"] == "gap":
            yield None


def titles(events):
    for earlier, later in itertools.pairwise(filter(None, ticks(events))):
        if later <= earlier:
            yield f"the title {later} came after {earlier}"


def titles_missed_without_a_gap(events):
    """No violation: the terminals themselves skip titles when they are busy."""
    pairs = itertools.pairwise(ticks(events))
    return sum(b[1] - a[1] - 1 for a, b in pairs if a and b and a[0] == b[0])

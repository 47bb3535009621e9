"""The metrics, in Prometheus's text format."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING

from waved import __version__
from waved.core.clock import now_ms
from waved.jobs.table import ENDED
from waved.stats.ledger import BOUNDS, NEVER_RAN, Sum
from waved.stats.terminals import Troubles
from waved.stats.totals import groups_of

if TYPE_CHECKING:
    from waved.daemon.daemon import Daemon

READER_GAP_REASONS = ("retention", "slow_reader", "unknown_cursor")

Labels = Mapping[str, str]

_LABEL_ESCAPES = str.maketrans({"\\": r"\\", '"': r"\"", "\n": r"\n"})


def family(name: str, kind: str, meaning: str, values: Iterable[tuple[Labels, float]]) -> str:
    samples = "".join(sample(name, labels, value) for labels, value in values)
    return f"# HELP waved_{name} {meaning}\n# TYPE waved_{name} {kind}\n{samples}"


def sample(name: str, labels: Labels, value: float) -> str:
    pairs = ",".join(f'{key}="{text.translate(_LABEL_ESCAPES)}"' for key, text in labels.items())
    return f"waved_{name}{pairs and '{' + pairs + '}'} {value:.15g}\n"


def daemon_metrics(daemon: Daemon) -> Iterator[str]:
    uptime = (now_ms() - daemon.started_at) / 1000
    yield family("up", "gauge", "Whether the daemon answered.", [({}, 1)])
    yield family("build_info", "gauge", "The daemon's version.", [({"version": __version__}, 1)])
    yield family("uptime_seconds", "gauge", "Time since the daemon started.", [({}, uptime)])
    failing = bool(daemon.journal.problem)
    yield family("storage_failing", "gauge", "Whether new work is refused.", [({}, failing)])
    queues = daemon.jobs.queues.status(daemon.jobs.running())
    for name, field, meaning in (
        ("queue_depth", "queued", "Jobs that wait."),
        ("queue_running", "running", "Jobs that run."),
        ("queue_slots", "slots", "Jobs that may run at once."),
        ("queue_paused", "paused", "Whether the queue is paused."),
    ):
        values = [({"queue": queue.name}, getattr(queue, field)) for queue in queues]
        yield family(name, "gauge", meaning, values)


def stream_metrics(daemon: Daemon) -> Iterator[str]:
    bus = daemon.bus
    lags = [
        max(0, bus.head - peer.subscription.cursor) for peer in daemon.peers if peer.subscription
    ]
    yield family("events_total", "counter", "Events ever stored.", [({}, bus.head)])
    yield family("subscribers", "gauge", "Clients that read the stream.", [({}, len(lags))])
    slowest = max(lags, default=0)
    yield family(
        "subscriber_lag_events", "gauge", "How far the slowest is behind.", [({}, slowest)]
    )
    gaps = [({"reason": reason}, bus.archive.reader_gaps[reason]) for reason in READER_GAP_REASONS]
    yield family("subscriber_gaps_total", "counter", "Gaps sent to one reader.", gaps)


def terminal_metrics(daemon: Daemon, troubles: Mapping[str, Troubles]) -> Iterator[str]:
    statuses = [terminal.status() for terminal in daemon.terminals]
    connected = [({"terminal": status.name}, status.connected) for status in statuses]
    yield family("terminal_connected", "gauge", "Whether the terminal is connected.", connected)
    known = {status.name: Troubles() for status in statuses} | dict(troubles)
    for field, meaning in (
        ("reconnects", "Connections that came back after they were lost."),
        ("gaps", "Times that the terminal's events were missed."),
    ):
        values = [({"terminal": name}, getattr(counts, field)) for name, counts in known.items()]
        yield family(f"terminal_{field}_total", "counter", meaning, values)


def job_metrics(sums: Iterable[Sum]) -> Iterator[str]:
    groups = [
        ({"queue": total.queue or "", "agent": total.agent or ""}, total, parts)
        for total, parts in groups_of(sums)
    ]
    # Every outcome is there from the start, or `increase()` would miss the first failure.
    outcomes = [
        (labels | {"outcome": state}, total.states.get(state, 0))
        for labels, total, _ in groups
        for state in ENDED
    ]
    yield family("jobs_total", "counter", "Jobs that have ended.", outcomes)
    yield family("job_duration_seconds", "histogram", "How long the last attempt ran.", [])
    for labels, total, parts in groups:
        yield from _buckets(labels, parts)
        yield sample("job_duration_seconds_sum", labels, total.seconds)
        yield sample("job_duration_seconds_count", labels, total.ran)
    costs = [(labels, total.cost) for labels, total, _ in groups if total.cost is not None]
    yield family("job_cost_dollars_total", "counter", "US dollars that agents reported.", costs)
    tokens = [
        (labels | {"direction": direction}, count)
        for labels, total, _ in groups
        for direction, count in (("input", total.input_tokens), ("output", total.output_tokens))
        if total.agent
    ]
    yield family("job_tokens_total", "counter", "Tokens that agents reported.", tokens)


def _buckets(labels: Labels, parts: list[Sum]) -> Iterator[str]:
    for bound in BOUNDS:
        count = sum(part.jobs for part in parts if NEVER_RAN < part.bound <= bound)
        limit = "+Inf" if bound == math.inf else str(float(bound))
        yield sample("job_duration_seconds_bucket", {**labels, "le": limit}, count)

"""Folds the ledger's sums into one record for each group."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import groupby
from operator import attrgetter

from msgspec.structs import replace

from waved.stats.ledger import NEVER_RAN, Sum
from waved_protocol.messages.stats import Totals


def total_of(sums: Sequence[Sum]) -> Totals:
    states: Counter[str] = Counter()
    for part in sums:
        states[part.state] += part.jobs
    timed = [part for part in sums if part.bound != NEVER_RAN]
    ran, seconds = sum(part.jobs for part in timed), sum(part.seconds for part in timed)
    costs = [part.cost for part in sums if part.cost is not None]
    return Totals(
        jobs=states.total(),
        states=dict(states),
        ran=ran,
        seconds=round(seconds, 6),
        mean_seconds=round(seconds / ran, 6) if ran else None,
        longest_seconds=max((part.longest for part in timed), default=None),
        cost=round(sum(costs), 6) if costs else None,
        input_tokens=int(sum(part.input_tokens for part in sums)),
        output_tokens=int(sum(part.output_tokens for part in sums)),
    )


def groups_of(sums: Iterable[Sum]) -> list[tuple[Totals, list[Sum]]]:
    """Each group's total, with the sums that it is made of."""
    key = attrgetter("day", "queue", "agent")
    groups = [(names, list(parts)) for names, parts in groupby(sorted(sums, key=key), key)]
    return [
        (replace(total_of(parts), day=day or None, queue=queue or None, agent=agent or None), parts)
        for (day, queue, agent), parts in groups
    ]

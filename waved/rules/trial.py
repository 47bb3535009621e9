"""What rules would do with an event, or with the stored ones. Nothing here has an effect."""

import asyncio
from collections import deque
from collections.abc import Sequence
from typing import Any

from waved.bus.archive import Archive
from waved.bus.filters import Filter
from waved.rules.causes import evident_cause
from waved.rules.gate import Decision, Gate
from waved.rules.settings import Rule
from waved_protocol import codec
from waved_protocol.messages.events import Event
from waved_protocol.messages.rules import Verdict, Verdicts

MAX_VERDICTS = 100

_decoder = codec.Decoder(Event)


def _verdict(rule: Rule, event: Event, outcome: Any, why: str | None = None) -> Verdict:
    return Verdict(
        rule=rule.name,
        enabled=rule.settings.enabled,
        event=event,
        outcome=outcome,
        why=why,
        action=rule.action,
    )


def judge(rule: Rule, event: Event) -> Verdict:
    if why := rule.mismatch(event):
        return _verdict(rule, event, "no_match", why)
    why = evident_cause(event)
    return _verdict(rule, event, "ignored" if why else "fires", why)


class _Rehearsal:
    """One rule, run on a clock that the events themselves set."""

    def __init__(self, rule: Rule) -> None:
        self.verdicts: deque[Verdict] = deque(maxlen=MAX_VERDICTS)
        self._rule = rule
        self._gate = Gate()
        self._undecided: dict[int, Event] = {}

    def take(self, event: Event) -> None:
        if not self._rule.matches(event):
            return
        if why := evident_cause(event):
            self.verdicts.append(_verdict(self._rule, event, "ignored", why))
            return
        seq, now = event["seq"], event["ts"]
        self.settle(now)
        self._undecided[seq] = event
        self._record(self._gate.offer(self._rule.limits, seq, now, now))

    def settle(self, now: float) -> None:
        if (due := self._gate.due) is not None and due <= now:
            self._record(self._gate.advance(self._rule.limits, due))

    def _record(self, decisions: list[Decision]) -> None:
        reasons = {
            "debounced": "a later event took its place",
            "limited": f"over its rate of {self._rule.rate}",
        }
        for outcome, seq in decisions:
            event = self._undecided.pop(seq)
            self.verdicts.append(_verdict(self._rule, event, outcome, reasons.get(outcome)))


async def rehearse(rules: Sequence[Rule], archive: Archive, last: int) -> Verdicts:
    rehearsals = [_Rehearsal(rule) for rule in rules]
    wanted = Filter(tuple(name for rule in rules for name in rule.types))
    end = archive.head
    seq = start = max(archive.trimmed, end - last)
    while seq < end:
        lines, seq = archive.read(seq, wanted)
        for event in map(_decoder.decode, lines.splitlines()):
            for rehearsal in rehearsals:
                rehearsal.take(event)
        await asyncio.sleep(0)
    for rehearsal in rehearsals:
        rehearsal.settle(float("inf"))
    verdicts = [verdict for rehearsal in rehearsals for verdict in rehearsal.verdicts]
    verdicts.sort(key=lambda verdict: verdict.event["seq"])
    return Verdicts(verdicts[-MAX_VERDICTS:], seq - start)

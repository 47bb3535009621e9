"""Keeps the configured rules on the event stream, and answers requests about them."""

from __future__ import annotations

import copy
from typing import TYPE_CHECKING, Any

from waved.bus.consumer import Consumer
from waved.bus.filters import Filter
from waved.core.clock import now_ms
from waved.daemon.feature import Feature, Provisional, handles
from waved.daemon.peer import Peer
from waved.delegation.settings import known_agents
from waved.jobs.feature import acknowledge_again
from waved.panes.feature import PaneRequests
from waved.rules.actions import plan_job
from waved.rules.active import NOTE_PREFIX, ActiveRule, RuleState, stored_line
from waved.rules.causes import Causes, evident_cause
from waved.rules.settings import Rule, RuleSettings, check_agent, check_terminal, rules_of
from waved.rules.trial import judge, rehearse
from waved.terminals.registry import terminal_kinds
from waved_protocol import codec
from waved_protocol.errors import WavedError
from waved_protocol.messages.events import Event
from waved_protocol.messages.rules import (
    CheckRules,
    FireRule,
    ListRules,
    RuleList,
    RuleStatus,
    Trial,
    Verdicts,
)

if TYPE_CHECKING:
    from waved.daemon.daemon import Daemon

_decoder = codec.Decoder(Event)


class Rules(Feature):
    name = "rules"
    sections = {"rules": dict[str, RuleSettings]}

    def __init__(self, daemon: Daemon) -> None:
        super().__init__(daemon)
        self._rules: dict[str, Rule] = {}
        self._active: dict[str, ActiveRule] = {}
        self._consumer: Consumer | None = None
        self._causes = Causes(daemon)
        daemon.jobs.hooks.append(self._causes)
        daemon.journal.before_commit.append(self._save)

    @classmethod
    def check(cls, sections: dict[str, Any]) -> None:
        agents = known_agents(sections["agents"])
        for rule in rules_of(sections["rules"]).values():
            check_terminal(rule, sections["terminals"], terminal_kinds())
            if rule.settings.delegate:
                check_agent(rule, agents, sections["delegation"].agent)

    async def start(self) -> None:
        self.daemon.feature(PaneRequests).drivers.append(self._causes.driven)
        self._configure()

    async def stop(self) -> None:
        self._close(forget=False)

    def reload(self) -> None:
        self._configure()
        for active in self._active.values():
            active.forget_problem()

    def _configure(self) -> None:
        daemon = self.daemon
        self._rules = rules_of(daemon.config.sections["rules"])
        enabled = {name: rule for name, rule in self._rules.items() if rule.settings.enabled}
        self._close(forget=not enabled)
        for name in daemon.notes.under(NOTE_PREFIX, RuleState).keys() - enabled.keys():
            daemon.notes.delete(NOTE_PREFIX + name)
        self._active = {name: ActiveRule(daemon, rule) for name, rule in enabled.items()}
        if enabled:
            # The end of a command is also the end of what a rule typed into its pane.
            types = {"command_finished"}.union(*(rule.types for rule in enabled.values()))
            wanted = Filter(tuple(sorted(types)))
            self._consumer = Consumer(daemon.bus, daemon.notes, "rules", wanted, self._take)

    def tidy(self) -> None:
        if self._consumer:
            self._consumer.save()
        for active in self._active.values():
            active.tidy()

    def status(self) -> list[RuleStatus] | None:
        return [self._status_of(rule) for rule in self._rules.values()] or None

    def notices(self) -> list[str]:
        problems = {name: active.state.problem for name, active in self._active.items()}
        return [f"rule {name}: {problem}" for name, problem in problems.items() if problem]

    @handles(ListRules, writes=False)
    def list_rules(self, request: ListRules, peer: Peer) -> RuleList:
        self.daemon.journal.flush()
        return RuleList(self.status() or [])

    @handles(CheckRules, writes=False)
    async def check_rules(self, request: CheckRules, peer: Peer) -> Verdicts:
        rules = self._written_rules(request.rule)
        if line := self._line_of(request):
            return Verdicts([judge(rule, _decoder.decode(line)) for rule in rules], 1)
        return await rehearse(rules, self.daemon.bus.archive, request.last)

    @handles(FireRule)
    async def fire_rule(self, request: FireRule, peer: Peer) -> Provisional:
        jobs, (rule,) = self.daemon.jobs, self._written_rules(request.rule)
        if not (line := self._line_of(request)):
            raise WavedError("bad_request", "give the event to fire for, as `event` or `seq`")
        if why := judge(rule, _decoder.decode(line)).why:
            raise WavedError("conflict", f"rule {rule.name} would not fire: {why}")
        queue = await plan_job(self.daemon, rule, line, request.key)
        if again := acknowledge_again(jobs, request.key):
            return again
        entry = queue()
        record = copy.copy(entry.job)
        return Provisional(lambda: record, lambda: jobs.withdraw(entry))

    def _take(self, event: Event) -> bool:
        if evident_cause(event):
            return False
        if self._causes.by_rule(event):
            return True  # What was noted about its cause will not last, so the cursor must move.
        changes = [active.offer(event) for active in self._active.values()]
        return any(changes)

    def _save(self) -> None:
        for active in self._active.values():
            active.save()

    def _close(self, forget: bool) -> None:
        for active in self._active.values():
            active.close()
        if self._consumer:
            self._consumer.close(forget)
            self._consumer = None

    def _status_of(self, rule: Rule) -> RuleStatus:
        active = self._active.get(rule.name)
        state = active.state if active else RuleState(rule.trigger, 0)
        counts: dict[str, Any] = state.counts
        return RuleStatus(
            name=rule.name,
            enabled=rule.settings.enabled,
            types=rule.globs,
            action=rule.action,
            last_job=state.last_job,
            problem=state.problem,
            **counts,
        )

    def _written_rules(self, name: str | None) -> list[Rule]:
        file = self.daemon.config_file
        rules = rules_of(file.load().sections["rules"])
        if not rules:
            raise WavedError("not_found", f"{file.path} has no [rules.NAME] table")
        if name and name not in rules:
            raise WavedError(
                "not_found", f"there is no rule {name!r}; there are {', '.join(rules)}"
            )
        return [rules[name]] if name else list(rules.values())

    def _line_of(self, trial: Trial[Any]) -> bytes | None:
        self.daemon.journal.flush()
        if trial.event is not None and trial.seq is not None:
            raise WavedError("bad_request", "give `event` or `seq`, not both")
        if trial.event is not None:
            if not isinstance(trial.event.get("type"), str):
                raise WavedError("bad_request", 'the event needs a type, as in {"type": "custom"}')
            return codec.encode({"ts": now_ms(), **trial.event})
        if trial.seq is None:
            return None
        if line := stored_line(self.daemon.bus.archive, trial.seq):
            return line
        raise WavedError("not_found", f"no stored event has the seq {trial.seq}")


FEATURE = Rules

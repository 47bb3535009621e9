"""A `[rules.NAME]` table, and the checked rule that is made from it."""

import hashlib
import re
from collections.abc import Collection, Mapping
from typing import Annotated, Any

from msgspec import Meta

from waved.agents.base import Agent
from waved.core.brief import brief
from waved.core.settings import Duration, Section
from waved.core.spelling import suggest
from waved.rules.conditions import parse_conditions
from waved.rules.gate import Limits
from waved.rules.triggers import check_condition, types_of
from waved_protocol import codec
from waved_protocol.messages.delegation import Dollars
from waved_protocol.messages.delegation_record import Access
from waved_protocol.messages.events import Event
from waved_protocol.messages.jobs import Name
from waved_protocol.text import printable
from waved_protocol.units import parse_duration

FROM_EVENT = "event"
"""As `cwd`: the folder that the event names."""

MAX_RATE = 1000
MAX_SECONDS = 365 * 86400
COMMAND_RATE, DELEGATION_RATE = "60/m", "10/h"

_AGENT_KEYS = ("agent", "model", "access", "allow", "budget", "with_output")


class RuleSettings(Section, frozen=True):
    type: str | list[str]
    enabled: bool = True
    when: dict[str, Any] = {}
    run: str | list[str] | None = None
    delegate: str | None = None
    debounce: Duration = Duration(0)
    rate: str | None = None
    max_age: Duration = Duration(120)
    cwd: str = "~"
    env: dict[str, str] = {}
    on: Name = "local"
    session: Name | None = None
    queue: Name = "rules"
    timeout: Duration = Duration(600)
    retries: Annotated[int, Meta(ge=0, le=1000)] = 0
    notify: bool = False
    keep: bool = False
    agent: Name | None = None
    model: Name | None = None
    access: Access | None = None
    allow: list[Name] = []
    budget: Dollars | None = None
    with_output: bool = False


class Rule:
    """Raises `ValueError("KEY: problem; mend")`."""

    def __init__(self, name: str, settings: RuleSettings) -> None:
        self.name = name
        self.settings = settings
        self.globs = [settings.type] if isinstance(settings.type, str) else settings.type
        self.types = types_of(self.globs)
        self.conditions = list(parse_conditions(settings.when))
        for condition in self.conditions:
            check_condition(condition, self.types)
        _check_action(settings)
        self.access: Access = settings.access or "read"
        self.rate = settings.rate or (DELEGATION_RATE if settings.delegate else COMMAND_RATE)
        self.limits = Limits(
            *_rate(self.rate), round(settings.debounce * 1000), round(settings.max_age * 1000)
        )
        self.trigger = hashlib.sha256(codec.encode([self.globs, settings.when])).hexdigest()[:16]
        """Changes when the rule starts to watch for something else."""

    @property
    def action(self) -> str:
        run = self.settings.run
        words = self.settings.delegate or (run if isinstance(run, str) else " ".join(run or ()))
        return brief(words, 100)

    def matches(self, event: Event) -> bool:
        return event["type"] in self.types and all(
            condition.holds(event) for condition in self.conditions
        )

    def mismatch(self, event: Event) -> str | None:
        if event["type"] not in self.types:
            return (
                f"type is {printable(event['type'])}, and the rule wants {' or '.join(self.globs)}"
            )
        failed = (condition for condition in self.conditions if not condition.holds(event))
        return "; ".join(condition.explain(event) for condition in failed) or None


def rules_of(tables: Mapping[str, RuleSettings]) -> dict[str, Rule]:
    rules = {}
    for name, settings in tables.items():
        if not re.fullmatch(r"\w[\w-]{0,99}", name):
            raise ValueError(f"rules.{name}: choose a name of letters, digits and dashes")
        try:
            rules[name] = Rule(name, settings)
        except ValueError as error:
            raise ValueError(f"rules.{name}.{error}") from None
    return rules


def check_agent(rule: Rule, agents: Mapping[str, Agent], default: str) -> None:
    settings, key = rule.settings, f"rules.{rule.name}"
    if (agent := agents.get(settings.agent or default)) is None:
        raise ValueError(f"{key}.agent: set it to one of {', '.join(agents)}")
    if agent.levels and rule.access not in agent.levels:
        levels = ", ".join(agent.levels)
        raise ValueError(f"{key}.access: {agent.name} cannot keep to `{rule.access}`; use {levels}")
    if settings.budget and not agent.reports_cost:
        raise ValueError(f"{key}.budget: {agent.name} does not report its cost; remove it")


def check_terminal(rule: Rule, configured: Collection[str], kinds: Collection[str]) -> None:
    """One that a caller introduces is named for its kind, like `tmux` and then `tmux-2`."""
    name = rule.settings.on
    if name not in configured and re.sub(r"-\d+$", "", name) not in kinds:
        mend = suggest(name, {*configured, *kinds})
        raise ValueError(f"rules.{rule.name}.on: there is no terminal `{name}`; {mend}")


def _rate(text: str) -> tuple[int, int]:
    """How many jobs, in how many milliseconds."""
    match = re.fullmatch(r"(\d{1,9})/(\d{1,9}[smhd]|[smhd])", text.replace(" ", ""))
    period = match and parse_duration(match[2] if match[2][0].isdigit() else f"1{match[2]}")
    if not match or not period or not 1 <= int(match[1]) <= MAX_RATE:
        raise ValueError(f'rate: write it like "10/m" or "3/15m", with 1 to {MAX_RATE} jobs')
    return int(match[1]), round(period * 1000)


def _check_action(settings: RuleSettings) -> None:
    if (settings.run is None) == (settings.delegate is None):
        raise ValueError("run: give either `run`, a command, or `delegate`, a prompt")
    key = "delegate" if settings.run is None else "run"
    action = getattr(settings, key)
    words = [action] if isinstance(action, str) else action
    if not words or not words[0].strip() or "\0" in "".join(words):
        raise ValueError(f"{key}: it is empty, or holds a NUL character")
    for key in _AGENT_KEYS:
        if settings.run and getattr(settings, key):
            raise ValueError(f"{key}: only a rule with `delegate` takes this; remove it")
    if settings.cwd != FROM_EVENT and not settings.cwd.startswith(("/", "~")):
        raise ValueError(f'cwd: give a folder that starts with / or ~, or "{FROM_EVENT}"')
    if settings.session and settings.on == "local":
        raise ValueError("session: name its terminal with `on`")
    for name, value in settings.env.items():
        if not name or "=" in name or "\0" in name + value:
            raise ValueError(f"env.{name}: a variable needs a name without `=`, and holds no NUL")
    for key in ("debounce", "max_age", "timeout"):
        if getattr(settings, key) > MAX_SECONDS:
            raise ValueError(f"{key}: it may be 365d at most")
    if settings.max_age < 1:
        raise ValueError("max_age: it must be 1s at least, or every event would be stale")

"""The `[delegation]` and `[agents.NAME]` tables of the configuration."""

from collections.abc import Mapping
from typing import Annotated

from msgspec import Meta

from waved.agents.base import Agent
from waved.agents.catalog import BUILT_IN, agent_for, built_in
from waved.agents.task import Definition
from waved.core.settings import Duration, Section
from waved_protocol.messages.delegation_record import Access


class DelegationSettings(Section, frozen=True):
    agent: str = "claude"
    timeout: Duration = Duration(30 * 60)
    quiet_for: Duration = Duration(15)
    limit_wait: Duration = Duration(30)


class AgentSettings(Section, frozen=True):
    argv: Annotated[list[str], Meta(min_length=1)]
    like: str | None = None
    access: dict[Access, list[str]] = {}
    model_args: list[str] = []
    allow_args: list[str] = []
    interactive: bool = False
    quiet_for: Duration | None = None

    def __post_init__(self) -> None:
        if self.like and self.like not in BUILT_IN:
            raise ValueError(f"`like` must be one of {', '.join(BUILT_IN)}")
        if self.like and (self.access or self.model_args or self.allow_args):
            raise ValueError(
                f"an agent like {self.like} has its flags; "
                "remove `access`, `model_args` and `allow_args`"
            )
        for key, words, mark in (
            ("model_args", self.model_args, "{model}"),
            ("allow_args", self.allow_args, "{command}"),
        ):
            if words and not any(mark in word for word in words):
                raise ValueError(f"`{key}` must say where the value goes, with {mark}")
        if self.quiet_for and not self.interactive:
            raise ValueError("`quiet_for` needs `interactive = true`")

    def definition(self, name: str) -> Definition:
        return Definition(
            name=name,
            argv=self.argv,
            like=self.like,
            access=self.access,
            model_args=self.model_args,
            allow_args=self.allow_args,
        )


def known_agents(configured: Mapping[str, AgentSettings]) -> dict[str, Agent]:
    """The built-in agents, and those of `[agents]`, which may replace them."""
    definitions = {name: built_in(name) for name in BUILT_IN}
    definitions |= {name: settings.definition(name) for name, settings in configured.items()}
    return {name: agent_for(definition) for name, definition in definitions.items()}

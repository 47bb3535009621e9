"""The agents that waved knows."""

from waved.agents.base import Agent
from waved.agents.claude import Claude
from waved.agents.codex import Codex
from waved.agents.custom import Custom
from waved.agents.gemini import Gemini
from waved.agents.hermes import Hermes
from waved.agents.opencode import Opencode
from waved.agents.task import Definition

BUILT_IN: dict[str, type[Agent]] = {
    "claude": Claude,
    "codex": Codex,
    "gemini": Gemini,
    "opencode": Opencode,
    "hermes": Hermes,
}


def built_in(name: str) -> Definition:
    return Definition(name=name, argv=[name], like=name)


def agent_for(definition: Definition) -> Agent:
    return BUILT_IN[definition.like](definition) if definition.like else Custom(definition)

"""What a tool is, and how one is made from a request of the socket protocol."""

import os
from collections.abc import Awaitable, Callable
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from waved.client import AsyncClient
from waved.client.wire import caller_fields
from waved_protocol.messages.base import Request

# MCP clients commonly give up on a call after a minute.
MAX_WAIT = 45.0
# Clients also refuse or cut results that would crowd the model's context.
MAX_TEXT_BYTES = 40_000

Effect = Literal["reads", "changes", "destroys"]
Patience = Annotated[
    float,
    Meta(ge=0, description=f"Seconds to wait, at most {MAX_WAIT:.0f}; 0 returns at once."),
]


class Arguments(Struct, kw_only=True, forbid_unknown_fields=True):
    """A subclass's docstring is what the model reads about the tool."""


class Tool(Struct, frozen=True):
    name: str
    effect: Effect
    arguments: type[Arguments]
    run: Callable[[AsyncClient, Any], Awaitable[object]]

    def schema(self) -> dict[str, Any]:
        _, components = msgspec.json.schema_components([self.arguments])
        schema: dict[str, Any] = components[self.arguments.__name__]
        del schema["title"]
        return schema


def absolute(path: str | None) -> str:
    """`path` as seen from the server's folder, which is the agent's."""
    return os.path.abspath(os.path.expanduser(path or "."))


def given(arguments: Arguments, *but: str) -> dict[str, Any]:
    """The arguments by name, for a request whose fields are named alike."""
    values = msgspec.structs.asdict(arguments)
    return {name: value for name, value in values.items() if name not in but}


def _default(field: msgspec.structs.FieldInfo) -> object:
    return field.default_factory() if callable(field.default_factory) else field.default


def forwarding(
    name: str,
    effect: Effect,
    request: type[Request[Any]],
    description: str,
    excluded: tuple[str, ...] = (),
) -> Tool:
    """A tool that takes a request's fields but `excluded`, and fills in those of the caller."""
    fields = {field.name: field for field in msgspec.structs.fields(request)}
    arguments: Any = msgspec.defstruct(
        name,
        [
            (it.name, it.type) if it.required else (it.name, it.type, _default(it))
            for it in fields.values()
            if it.name not in ("id", "env", "umask", *excluded)
        ],
        bases=(Arguments,),
        kw_only=True,
        namespace={"__doc__": description},
    )

    async def run(daemon: AsyncClient, chosen: Arguments) -> object:
        values = {key: value for key, value in caller_fields().items() if key in fields}
        values |= {key: value for key, value in given(chosen).items() if value is not None}
        for key in ("cwd", "into"):
            if values.get(key):
                values[key] = absolute(values[key])
        if "timeout" in values:
            values["timeout"] = min(values["timeout"], MAX_WAIT)
        return await daemon.call(request(**values))

    return Tool(name, effect, arguments, run)

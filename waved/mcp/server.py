"""Serves the tools over stdio with the official SDK."""

import asyncio
import json
from typing import Any

import msgspec
from mcp import types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

from waved import __version__
from waved.client import AsyncClient
from waved.mcp import event_tools, job_tools, pane_tools, worktree_tools
from waved.mcp.tool import Tool
from waved_protocol.errors import WavedError

CALL_SECONDS = 49
TOOLS = {
    tool.name: tool
    for module in (job_tools, worktree_tools, event_tools, pane_tools)
    for tool in module.TOOLS
}
INSTRUCTIONS = (
    "waved runs coding agents and commands as durable jobs, in terminal panes that the user can "
    "watch. Use delegate for a task that another agent can do alone, and run for a long command. "
    'A result that says "still running" is no failure: the job goes on, so call wait, and do not '
    "queue it again."
)


def _describe(tool: Tool) -> types.Tool:
    schema = tool.schema()
    return types.Tool(
        name=tool.name,
        description=" ".join(schema.pop("description").split()),
        input_schema=schema,
        annotations=types.ToolAnnotations(
            read_only_hint=tool.effect == "reads", destructive_hint=tool.effect == "destroys"
        ),
    )


def _valid(text: str) -> str:
    """Bytes that were not UTF-8, as in a file's name, cannot travel in MCP."""
    return text.encode(errors="replace").decode()


def _refusal(message: str) -> types.CallToolResult:
    return types.CallToolResult(content=[types.TextContent(text=_valid(message))], is_error=True)


async def call(daemon: AsyncClient, name: str, arguments: dict[str, Any]) -> types.CallToolResult:
    """What goes wrong is a result that the model can read and act on."""
    if name not in TOOLS:
        return _refusal(f"there is no tool {name}; there are {', '.join(TOOLS)}")
    tool = TOOLS[name]
    try:
        async with asyncio.timeout(CALL_SECONDS):
            result = await tool.run(daemon, msgspec.convert(arguments, tool.arguments))
    except msgspec.ValidationError as error:
        return _refusal(f"bad_request: {error}")
    except WavedError as error:
        return _refusal(f"{error.code}: {error.message}")
    except TimeoutError:
        return _refusal(
            f"waved has not answered in {CALL_SECONDS} seconds. Jobs are still running, and this "
            "call may yet take effect: look with the jobs tool before you repeat it."
        )
    text = _valid(json.dumps(msgspec.to_builtins(result), ensure_ascii=False))
    return types.CallToolResult(
        content=[types.TextContent(text=text)], structured_content=json.loads(text)
    )


async def _serve() -> None:
    async def list_tools(*_: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=[_describe(tool) for tool in TOOLS.values()])

    async def call_tool(
        _: ServerRequestContext[Any], params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        # A connection for each call: a daemon that was shut down meanwhile is started again,
        # and a call that the client gives up on stops waiting in the daemon too.
        async with AsyncClient() as daemon:
            return await call(daemon, params.name, params.arguments or {})

    server: Server[Any] = Server(
        "waved",
        version=__version__,
        instructions=INSTRUCTIONS,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )
    async with stdio_server() as (reader, writer):
        await server.run(reader, writer, server.create_initialization_options())


def serve() -> None:
    asyncio.run(_serve())

"""A scripted stand-in for the model APIs of Anthropic, OpenAI and Google.

The agents' real command-line programs talk to it. A script is a function from a `Turn` to a
reply; it runs on the server's threads, so it may block to keep an agent waiting.
"""

import itertools
import json
import socket
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

INPUT_TOKENS, OUTPUT_TOKENS = 100, 20
"""What every reply claims to have used."""

_serial = itertools.count(1)


@dataclass
class Say:
    text: str


@dataclass
class Tool:
    """Call a tool by the name that the agent gives it, such as `mcp__waved__delegate`."""

    name: str
    input: dict


@dataclass
class Shell:
    """Call whichever tool this agent runs commands with."""

    command: str


@dataclass
class Write:
    """Call whichever tool this agent writes files with."""

    path: str
    text: str


@dataclass
class Fail:
    status: int
    message: str = "refused by the mock"
    headers: dict = field(default_factory=dict)
    details: dict = field(default_factory=dict)
    """Laid over the error object."""


@dataclass
class Turn:
    """One request for the model's next move."""

    body: dict
    said: list[str]
    """Every piece of text that the user's side has sent in this conversation."""
    results: list[str]
    """The results of every tool call in this conversation."""
    tools: list[str]

    def mentions(self, text):
        return any(text in piece for piece in self.said)


def _text(value):
    return value if isinstance(value, str) else json.dumps(value)


def _events(*events):
    return "".join(f"event: {each['type']}\ndata: {json.dumps(each)}\n\n" for each in events)


class _Anthropic:
    def read(self, body):
        blocks = []
        for message in body["messages"]:
            if message["role"] != "assistant":
                content = message["content"]
                blocks += [{"text": content}] if isinstance(content, str) else content
        return Turn(
            body,
            said=[block["text"] for block in blocks if "text" in block],
            results=[_text(block.get("content")) for block in blocks if "tool_use_id" in block],
            tools=[tool["name"] for tool in body.get("tools", [])],
        )

    def tool(self, reply, turn):
        opencode = any(name.islower() and "_" not in name for name in turn.tools)
        if isinstance(reply, Shell):
            name = "bash" if opencode else "Bash"
            return Tool(name, {"command": reply.command, "description": "A command"})
        if opencode:
            return Tool("write", {"filePath": reply.path, "content": reply.text})
        return Tool("Write", {"file_path": reply.path, "content": reply.text})

    def stream(self, reply, turn):
        if isinstance(reply, Say):
            block, stop = {"type": "text", "text": ""}, "end_turn"
            delta = {"type": "text_delta", "text": reply.text}
        else:
            block = {"type": "tool_use", "id": f"toolu_{next(_serial)}", "name": reply.name}
            block["input"], stop = {}, "tool_use"
            delta = {"type": "input_json_delta", "partial_json": json.dumps(reply.input)}
        message = {
            "id": f"msg_{next(_serial)}",
            "type": "message",
            "role": "assistant",
            "model": turn.body["model"],
            "content": [],
            "usage": {"input_tokens": INPUT_TOKENS, "output_tokens": 0},
        }
        usage = {"output_tokens": OUTPUT_TOKENS}
        return _events(
            {"type": "message_start", "message": message},
            {"type": "content_block_start", "index": 0, "content_block": block},
            {"type": "content_block_delta", "index": 0, "delta": delta},
            {"type": "content_block_stop", "index": 0},
            {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": usage},
            {"type": "message_stop"},
        )


class _OpenAI:
    def read(self, body):
        items = body["input"]
        users = [item for item in items if item.get("role") == "user"]
        offered = body.get("tools", []) + [t for item in items for t in item.get("tools", [])]
        return Turn(
            body,
            said=[part.get("text", "") for item in users for part in item["content"]],
            results=[_text(item["output"]) for item in items if "output" in item],
            tools=[tool.get("name", tool["type"]) for tool in offered],
        )

    def tool(self, reply, turn):
        if isinstance(reply, Shell):
            return Tool("exec_command", {"cmd": reply.command})
        lines = "".join(f"+{line}\n" for line in reply.text.splitlines())
        patch = f"*** Begin Patch\n*** Add File: {reply.path}\n{lines}*** End Patch"
        return Tool("exec_command", {"cmd": f"apply_patch <<'PATCH'\n{patch}\nPATCH"})

    def stream(self, reply, turn):
        number = next(_serial)
        if isinstance(reply, Say):
            content = [{"type": "output_text", "text": reply.text}]
            item = {"type": "message", "role": "assistant", "content": content}
        else:
            item = {"type": "function_call", "call_id": f"call_{number}", "name": reply.name}
            item["arguments"] = json.dumps(reply.input)
        usage = {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS}
        usage["total_tokens"] = INPUT_TOKENS + OUTPUT_TOKENS
        return _events(
            {"type": "response.created", "response": {"id": f"resp_{number}"}},
            {"type": "response.output_item.done", "item": {"id": f"item_{number}", **item}},
            {"type": "response.completed", "response": {"id": f"resp_{number}", "usage": usage}},
        )


class _Google:
    def read(self, body):
        parts = [p for each in body["contents"] if each["role"] == "user" for p in each["parts"]]
        return Turn(
            body,
            said=[part["text"] for part in parts if "text" in part],
            results=[_text(p["functionResponse"]) for p in parts if "functionResponse" in p],
            tools=[
                function["name"]
                for tool in body.get("tools", [])
                for function in tool.get("functionDeclarations", [])
            ],
        )

    def tool(self, reply, turn):
        if isinstance(reply, Shell):
            return Tool("run_shell_command", {"command": reply.command})
        return Tool("write_file", {"file_path": reply.path, "content": reply.text})

    def stream(self, reply, turn):
        if isinstance(reply, Say):
            part = {"text": reply.text}
        else:
            part = {"functionCall": {"name": reply.name, "args": reply.input}}
        chunk = {
            "candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}],
            "usageMetadata": {
                "promptTokenCount": INPUT_TOKENS,
                "candidatesTokenCount": OUTPUT_TOKENS,
                "totalTokenCount": INPUT_TOKENS + OUTPUT_TOKENS,
            },
        }
        return f"data: {json.dumps(chunk)}\n\n"


_APIS = {"/messages": _Anthropic(), "/responses": _OpenAI(), ":streamGenerateContent": _Google()}
_ERROR_TYPES = {400: "invalid_request_error", 401: "authentication_error", 429: "rate_limit_error"}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        path = self.path.partition("?")[0]
        api = next((api for ending, api in _APIS.items() if path.endswith(ending)), None)
        if api is None:
            self.send_error(404)
            return
        turn = api.read(json.loads(body))
        reply = self.server.reply_to(turn)
        if isinstance(reply, Fail):
            kind = _ERROR_TYPES.get(reply.status, "api_error")
            error = {"type": kind, "code": reply.status, "message": reply.message, **reply.details}
            text = json.dumps({"type": "error", "error": error})
            self._send(reply.status, "application/json", text, reply.headers)
            return
        if isinstance(reply, Shell | Write):
            reply = api.tool(reply, turn)
        self._send(200, "text/event-stream", api.stream(reply, turn), {})

    def _send(self, status, content_type, text, headers):
        data = text.encode()
        self.send_response(status)
        for name, value in {"Content-Type": content_type, **headers}.items():
            self.send_header(name, value)
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass


class MockModel(ThreadingHTTPServer):
    """Serves on a socket that already listens. Set `script`, or call `play`."""

    def __init__(self, listener: socket.socket):
        super().__init__(listener.getsockname(), _Handler, bind_and_activate=False)
        self.socket.close()
        self.socket = listener
        self.url = "http://{}:{}".format(*listener.getsockname())
        self.turns: list[Turn] = []
        self.script: Callable[[Turn], Say | Tool | Shell | Write | Fail]
        self.play(Say("ok"))
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def play(self, *replies):
        """Give these replies in order, and the last one from then on."""
        coming = itertools.chain(replies, itertools.repeat(replies[-1]))
        self.script = lambda turn: next(coming)

    def reply_to(self, turn):
        if not turn.tools:  # An agent's side errand, such as finding a title.
            return Say("A title")
        self.turns.append(turn)
        return self.script(turn)

    def close(self):
        self.shutdown()
        self.server_close()

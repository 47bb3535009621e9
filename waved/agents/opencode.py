"""opencode. By itself it edits and runs anything, so its permissions are set for each run."""

import json
import re

from waved.agents.base import Agent, Launch, Turn, as_argument, option
from waved.agents.shell_text import simple_commands
from waved.agents.task import Options, Usage
from waved.agents.transcript import Event, EventTranscript, describe_input
from waved_protocol.messages.delegation_record import Tokens

_REFUSED = re.compile(r"specified a rule which prevents|rejected permission")


def _permissions(options: Options, otherwise: str) -> dict[str, str]:
    if options.access == "full":
        return {}
    patterns = [*(f"{start} *" for start in options.allow), *simple_commands(*options.may_run)]
    rules = {
        "bash": {"*": otherwise} | dict.fromkeys(patterns, "allow"),
        "external_directory": otherwise,
    }
    if options.access == "read":
        rules["edit"] = otherwise
    return {"OPENCODE_PERMISSION": json.dumps(rules)}


def _flags(turn: Turn) -> list[str]:
    return [
        *(["--auto"] if turn.options.access == "full" else []),
        *option("--model", turn.options.model),
        *option("--session", turn.conversation),
        *turn.options.args,
    ]


class Opencode(Agent):
    install = "npm install -g opencode-ai"
    reports_cost = True

    def launch(self, turn: Turn) -> Launch:
        argv = [*self.program, "run", "--format", "json", *_flags(turn)]
        # With nobody to ask, "ask" would end the run; after "deny" the agent can go on.
        return Launch(argv, turn.prompt, _permissions(turn.options, "deny"))

    def launch_interactive(self, turn: Turn) -> Launch:
        argv = [*self.program, *_flags(turn), *option("--prompt", as_argument(turn.prompt))]
        return Launch(argv, None, _permissions(turn.options, "ask"))

    def transcript(self, options: Options, counted: Usage) -> EventTranscript:
        return OpencodeTranscript(options, counted)


class OpencodeTranscript(EventTranscript):
    edit_tools = ("write", "edit", "multiedit", "patch", "apply_patch")
    shell_tool = "bash"

    def read(self, event: Event) -> None:
        self.conversation = event.get("sessionID") or self.conversation
        match event["type"]:
            case "step_start":
                # It goes on after some errors, such as a full context.
                self.complete, self.answer, self.error, self.limit = False, "", None, None
            case "text" if not event["part"].get("synthetic"):
                earlier = self.answer
                self.say(event["part"]["text"])
                self.answer = earlier + self.answer
            case "tool_use":
                self._read_tool(event["part"]["tool"], event["part"]["state"])
            case "step_finish":
                self._read_step(event["part"])
            case "error":
                error = event["error"]
                data = error.get("data") or {}
                self.fail(data.get("message") or error["name"], data.get("statusCode"))

    def _read_tool(self, tool: str, state: Event) -> None:
        detail = describe_input(state.get("input") or {})
        refused = _REFUSED.search(state.get("error") or "") is not None
        if tool == "invalid":  # A tool that is denied altogether is not offered.
            tool, detail = state["input"]["tool"], ""
            refused = tool in (*self.edit_tools, self.shell_tool)
        self.call(tool, detail)
        if refused:
            self.refuse(tool, detail)

    def _read_step(self, step: Event) -> None:
        counts = step.get("tokens") or {}
        cache = counts.get("cache") or {}
        tokens = Tokens(
            counts.get("input", 0) + cache.get("read", 0) + cache.get("write", 0),
            cache.get("read", 0),
            counts.get("output", 0) + counts.get("reasoning", 0),
        )
        self.usage = self.usage.plus(Usage(tokens, step.get("cost")))
        self.complete = step.get("reason") != "tool-calls"
        if step.get("reason") in ("length", "content-filter", "error"):
            self.fail(f"its answer was cut off ({step['reason']})")

    def mend_for_command(self, command: str) -> str:
        return super().mend_for_command(command) if command else "--allow COMMAND"

"""OpenAI's Codex CLI. Its sandbox lets any command run, so there is nothing to allow."""

import re

from waved.agents.base import Agent, Launch, Turn, as_argument, option
from waved.agents.task import Options, Usage
from waved.agents.transcript import Event, EventTranscript
from waved.core.brief import brief
from waved_protocol.messages.delegation_record import Tokens

_ACCESS = {
    "read": ("-s", "read-only"),
    "edit": ("-s", "workspace-write"),
    "full": ("--dangerously-bypass-approvals-and-sandbox",),
}
_STATUS = re.compile(r"\bstatus:? (\d{3})\b")
_PATCH = "apply_patch"


def _flags(options: Options) -> list[str]:
    # The user's come first, so that a flag with many values cannot swallow a subcommand.
    return [*options.args, *option("--model", options.model), *_ACCESS[options.access]]


class Codex(Agent):
    install = "npm install -g @openai/codex"

    def launch(self, turn: Turn) -> Launch:
        resume = ["resume", turn.conversation] if turn.conversation else []
        start = [*self.program, "exec", *_flags(turn.options), "--json", "--skip-git-repo-check"]
        return Launch([*start, *resume, "-"], turn.prompt)

    def launch_interactive(self, turn: Turn) -> Launch:
        resume = ["resume", turn.conversation] if turn.conversation else []
        prompt = ["--", as_argument(turn.prompt)] if turn.prompt else []
        return Launch([*self.program, *resume, *_flags(turn.options), *prompt])

    def transcript(self, options: Options, counted: Usage) -> EventTranscript:
        return CodexTranscript(options, counted)


class CodexTranscript(EventTranscript):
    edit_tools = (_PATCH,)
    shell_tool = "shell"
    noise = re.compile(
        r"^WARNING: (?:This thread is configured|proceeding, even though)|^- To |^Reading prompt"
        r"|approval is not supported in exec mode|approval request failed"
    )

    def read(self, event: Event) -> None:
        match event["type"]:
            case "thread.started":
                self.conversation = event["thread_id"]
            case "item.started" if event["item"]["type"] != "todo_list":
                self.answer = ""
                self._read_call(event["item"])
            case "item.completed":
                self._read_outcome(event["item"])
            case "turn.completed":
                self.complete = True
                names = ("input_tokens", "cached_input_tokens", "output_tokens")
                tokens = Tokens(*(event["usage"].get(name, 0) for name in names))
                self.usage = Usage(tokens).since(self.counted)
            case "turn.failed":
                message = event["error"]["message"]
                status = _STATUS.search(message)
                self.fail(message, status and int(status[1]))
            case "error":
                self.show(f"! {brief(event['message'])}")

    def _read_call(self, item: Event) -> None:
        match item["type"]:
            case "command_execution":
                self.call(self.shell_tool, item["command"])
            case "file_change":
                self.call(_PATCH, _paths(item))
            case "mcp_tool_call":
                self.call(f"{item['server']}.{item['tool']}", "")
            case "web_search":
                self.call("web_search", item.get("query", ""))

    def _read_outcome(self, item: Event) -> None:
        match item["type"], item.get("status"):
            case "agent_message", _:
                self.say(item["text"])
            case "file_change", "failed" | "declined":
                self.refuse(_PATCH, _paths(item))
            case "command_execution", "declined":
                self.refuse(self.shell_tool, item["command"])
            case "error", _:
                self.show(f"! {brief(item['message'])}")

    def read_error_line(self, line: str) -> None:
        # With approval_policy = "never", this is the only sign of a refused edit.
        if why := line.partition("patch rejected: ")[2]:
            self.call(_PATCH, "")
            self.refuse(_PATCH, why)
        else:
            super().read_error_line(line)

    def mend_for_command(self, command: str) -> str:
        return "--access full"


def _paths(item: Event) -> str:
    return ", ".join(change["path"] for change in item.get("changes", ()))

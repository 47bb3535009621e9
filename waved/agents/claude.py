"""Claude Code."""

import re

from waved.agents.base import Agent, Launch, Turn, as_argument, option
from waved.agents.shell_text import simple_commands
from waved.agents.task import Limit, Options, Usage
from waved.agents.transcript import Event, EventTranscript, describe_input
from waved_protocol.messages.delegation_record import Tokens

_STREAM = ("-p", "--output-format", "stream-json", "--verbose")
_ACCESS = {
    # The deny rule outranks whatever edits the user's own settings allow.
    "read": ("--permission-mode", "default", "--disallowedTools=Edit(./**)"),
    "edit": ("--permission-mode", "acceptEdits"),
    "full": ("--permission-mode", "bypassPermissions"),
}
_SLASH_COMMAND = re.compile(r"/[\w:-]+(?:\s|$)")
_PATIENCE_MS = 10_000


def _escaped(command: str) -> str:
    return re.sub(r"[\\()]", r"\\\g<0>", command)


def _flags(turn: Turn) -> list[str]:
    options = turn.options
    rules = [f"{_escaped(start)}:*" for start in options.allow]
    rules += map(_escaped, simple_commands(*options.may_run))
    return [
        *_ACCESS[options.access],
        *(f"--allowedTools=Bash({rule})" for rule in rules),
        *option("--model", options.model),
        *(["--resume", turn.conversation] if turn.conversation else []),
        *options.args,
    ]


class Claude(Agent):
    install = "npm install -g @anthropic-ai/claude-code"
    login_check = ("auth", "status")
    reports_cost = True

    def launch(self, turn: Turn) -> Launch:
        cap = ["--max-budget-usd", f"{turn.cap:.9f}".rstrip("0").rstrip(".")] if turn.cap else []
        # Without the space, "/clear the cache" would be Claude Code's command and reach no model.
        prompt = f" {turn.prompt}" if _SLASH_COMMAND.match(turn.prompt) else turn.prompt
        return Launch([*self.program, *_STREAM, *cap, *_flags(turn)], prompt)

    def launch_interactive(self, turn: Turn) -> Launch:
        prompt = ["--", as_argument(turn.prompt)] if turn.prompt else []
        return Launch([*self.program, *_flags(turn), *prompt])

    def launch_tally(self, conversation: str) -> Launch:
        unseen = ("--no-session-persistence", "--safe-mode", "--resume", conversation)
        return Launch([*self.program, *_STREAM, *unseen], "/cost")

    def transcript(self, options: Options, counted: Usage) -> EventTranscript:
        return ClaudeTranscript(options, counted)


class ClaudeTranscript(EventTranscript):
    edit_tools = ("Write", "Edit", "MultiEdit", "NotebookEdit")
    shell_tool = "Bash"

    def __init__(self, options: Options, counted: Usage) -> None:
        super().__init__(options, counted)
        self._details: dict[str, str] = {}
        self._denied: set[str] = set()
        self._lifts_at: float | None = None
        self._retries = 0

    def read(self, event: Event) -> None:
        self.conversation = event.get("session_id") or self.conversation
        match event["type"], event.get("subtype"):
            case "assistant", _ if not event.get("is_api_error_message"):
                self._read_message(event)
            case "system", "permission_denied":
                self._deny(event, self._details.get(event["tool_use_id"], ""))
            case "system", "api_retry":
                self._read_retry(event)
            case "rate_limit_event", _:
                info = event["rate_limit_info"]
                self._lifts_at = info.get("resetsAt") if info["status"] == "rejected" else None
            case "result", _:
                self._read_result(event)

    def _read_message(self, event: Event) -> None:
        self.unbilled, self.complete, self._retries = True, False, 0
        for block in event["message"]["content"]:
            if block["type"] == "text":
                self.say(block["text"])
            elif block["type"] == "tool_use":
                detail = self._details[block.get("id")] = describe_input(block["input"])
                self.call(block["name"], detail)

    def _deny(self, denial: Event, detail: str) -> None:
        call = denial.get("tool_use_id", detail)
        if call not in self._denied:
            self._denied.add(call)
            self.refuse(denial["tool_name"], detail)

    def _read_retry(self, event: Event) -> None:
        self._retries += 1
        status, attempt = event.get("error_status"), event.get("attempt", self._retries)
        delay = event.get("retry_delay_ms", 0)
        problem = f"{event.get('error', 'API error')}"
        self.show(f"! {problem} (HTTP {status}), try {attempt}" if status else f"! {problem}")
        # The first 401 may only mean that a login's token is due for renewal.
        if status in (401, 403) and attempt >= 2:
            self.hopeless = True
            self.fail("check ANTHROPIC_API_KEY, or run `claude auth login`", status)
        elif status == 429 and (attempt >= 3 or delay > _PATIENCE_MS):
            self.hopeless = True
            wait = delay / 1000 if delay > _PATIENCE_MS else None
            self.limit = Limit("the API's rate limit was reached (HTTP 429)", self._lifts_at, wait)

    def _read_result(self, event: Event) -> None:
        self.complete, self.unbilled = True, False
        self.usage = self._usage(event)
        for denial in event.get("permission_denials") or ():
            self._deny(denial, describe_input(denial.get("tool_input") or {}))
        subtype, text = event.get("subtype", "success"), event.get("result") or ""
        ending = event.get("terminal_reason") or "completed"
        self.capped = subtype == "error_max_budget_usd"
        self.answer, self.error = text, None
        if event.get("is_error") or subtype != "success":
            self.release()
            self.answer = ""
            said = "; ".join(event.get("errors") or ()) or text or subtype
            self.fail(said, event.get("api_error_status"))
            if self._lifts_at:
                self.limit = Limit(self.error or said, self._lifts_at)
        elif event.get("stop_reason") == "max_tokens":
            self.fail("its answer was cut off at the limit of output tokens")
        elif ending != "completed":
            self.fail(f"it stopped early ({ending})")

    def _usage(self, event: Event) -> Usage:
        """The cost and `modelUsage` cover the whole conversation; `usage` omits subagents."""
        models = (event.get("modelUsage") or {}).values()
        if models:
            names = ("input", "cacheCreationInput", "cacheReadInput", "output")
            counts = [sum(model.get(f"{name}Tokens", 0) for model in models) for name in names]
        else:
            names = ("input", "cache_creation_input", "cache_read_input", "output")
            counts = [(event.get("usage") or {}).get(f"{name}_tokens", 0) for name in names]
        fresh, written, cached, output = counts
        total = Usage(Tokens(fresh + written + cached, cached, output), event.get("total_cost_usd"))
        return total.since(self.counted if models else Usage(cost=self.counted.cost))

    def mend_for_tool(self, tool: str) -> str:
        return "--access full" if tool in self.edit_tools else f"-- --allowedTools {tool}"

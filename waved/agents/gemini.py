"""Google's Gemini CLI."""

import re

from waved.agents.base import Agent, Launch, Turn, as_argument, option
from waved.agents.shell_text import simple_commands
from waved.agents.task import Options, Usage
from waved.agents.transcript import Event, EventTranscript, describe_input
from waved.core.brief import brief
from waved_protocol.messages.delegation_record import Tokens

_MODES = {"read": "default", "edit": "auto_edit", "full": "yolo"}
_SHELL = "run_shell_command"
_RETRY = re.compile(r"Attempt (\d+) failed with status 429")
_STATUS_OF_EXIT = {status % 256: status for status in (401, 403, 429)}


def _flags(turn: Turn) -> list[str]:
    options = turn.options
    # Gemini cuts the flag's value at every comma, and the piece before would allow too much.
    commands = [*options.allow, *simple_commands(*options.may_run)]
    return [
        *("--approval-mode", _MODES[options.access]),
        *(f"--allowed-tools={_SHELL}({command})" for command in commands if "," not in command),
        *option("--model", options.model),
        *option("--resume", turn.conversation),
        *options.args,
    ]


class Gemini(Agent):
    install = "npm install -g @google/gemini-cli"
    forgets_on_sigterm = True

    def launch(self, turn: Turn) -> Launch:
        start = [*self.program, "--skip-trust", "-o", "stream-json"]
        # On resuming, it drops every prompt that looks like one of its commands.
        like_command = turn.prompt.lstrip().startswith(("/", "?"))
        prompt = f"Task:\n{turn.prompt}" if like_command else turn.prompt
        return Launch([*start, *_flags(turn)], prompt, spooled=True)

    def launch_interactive(self, turn: Turn) -> Launch:
        prompt = option("--prompt-interactive", as_argument(turn.prompt))
        return Launch([*self.program, *_flags(turn), *prompt])

    def transcript(self, options: Options, counted: Usage) -> EventTranscript:
        return GeminiTranscript(options, counted)


class GeminiTranscript(EventTranscript):
    edit_tools = ("write_file", "replace")
    shell_tool = _SHELL
    noise = re.compile(
        r"^\[STARTUP\]|^Ripgrep is not|^Warning: (?:256-color|--allowed-tools)|^\s|^}"
        r"|^Error executing tool|^YOLO mode"
    )

    def __init__(self, options: Options, counted: Usage) -> None:
        super().__init__(options, counted)
        self._calls: dict[str, tuple[str, str]] = {}

    def read(self, event: Event) -> None:
        match event["type"]:
            case "init":
                self.conversation = event["session_id"]
            case "message" if event["role"] == "assistant":
                self.say(event["content"], whole=False)
            case "tool_use":
                call = event["tool_name"], describe_input(event["parameters"])
                self._calls[event["tool_id"]] = call
                self.answer = ""
                self.call(*call)
            case "tool_result" if event["status"] == "error":
                tool, detail = self._calls[event["tool_id"]]
                kind = event["error"]["type"]
                # The tools that an approval mode rules out are simply absent.
                absent = kind == "tool_not_registered" and tool in (*self.edit_tools, _SHELL)
                if absent or kind == "policy_violation":
                    self.refuse(tool, detail)
            case "error":
                self.show(f"! {brief(event['message'])}")
                if event.get("severity") == "error" or "stopping" in event["message"]:
                    self.fail(event["message"])
            case "result":
                self._read_result(event)

    def _read_result(self, event: Event) -> None:
        stats = event.get("stats") or {}
        names = ("input_tokens", "cached", "output_tokens")
        self.usage = Usage(Tokens(*(stats.get(name, 0) for name in names)))
        self.complete = event["status"] == "success"
        if not self.complete and not self.hopeless:
            self.fail((event.get("error") or {}).get("message", "it reported an error"))

    def read_error_line(self, line: str) -> None:
        super().read_error_line(line)
        if (retry := _RETRY.match(line)) and int(retry[1]) >= 2:
            self.hopeless = True
            self.fail(line, 429)

    def close(self, exit_code: int) -> None:
        if self.error and exit_code in _STATUS_OF_EXIT:
            self.fail(self.error, _STATUS_OF_EXIT[exit_code])
        super().close(exit_code)

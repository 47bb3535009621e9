"""Hermes Agent, written from its documentation. Unattended, it bypasses every approval."""

from waved.agents.base import Agent, Launch, Turn, as_argument, option
from waved.agents.task import Options, Usage
from waved.agents.transcript import Event, Transcript
from waved_protocol.errors import WavedError
from waved_protocol.messages.delegation_record import Tokens


def _flags(turn: Turn) -> list[str]:
    options = turn.options
    return [
        *option("--model", options.model),
        *option("--resume", turn.conversation),
        *options.args,
    ]


class Hermes(Agent):
    install = "see https://hermes-agent.nousresearch.com"
    levels = ("full",)

    def launch(self, turn: Turn) -> Launch:
        try:
            prompt = as_argument(turn.prompt)
        except WavedError:  # Only this form reads stdin, and it writes no summary.
            form = ("chat", "--oneshot", "--quiet", "--yolo", "--query-file", "-")
            return Launch([*self.program, *form, *_flags(turn)], turn.prompt)
        summary = f"{turn.stem}.usage"
        task = [f"--oneshot={prompt}"] if prompt.startswith("-") else ["-z", prompt]
        argv = [*self.program, *task, "--usage-file", summary, *_flags(turn)]
        return Launch(argv, summary_path=summary)

    def launch_interactive(self, turn: Turn) -> Launch:
        prompt = option("--query", as_argument(turn.prompt))
        return Launch([*self.program, "chat", *_flags(turn), *prompt])

    def transcript(self, options: Options, counted: Usage) -> Transcript:
        return HermesTranscript(options, counted)


class HermesTranscript(Transcript):
    def read(self, summary: Event) -> None:
        self.conversation = summary.get("session_id")
        names = ("input", "cache_write", "cache_read", "output")
        fresh, written, cached, output = (summary.get(f"{name}_tokens") or 0 for name in names)
        whole = summary.get("total_including_auxiliary") or summary
        tokens = Tokens(fresh + written + cached, cached, output)
        self.usage = Usage(tokens, whole.get("estimated_cost_usd"))
        # Every call of the model but the first follows a tool's result.
        self.tool_calls = max((summary.get("api_calls") or 0) - 1, 0)
        if summary.get("failed") or summary.get("partial") or summary.get("completed") is False:
            why = summary.get("failure") or summary.get("turn_exit_reason")
            self.fail(f"it did not complete its turn: {why or self.answer}")

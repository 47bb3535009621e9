"""An agent from the configuration: a command line whose standard output is the answer."""

import re

from waved.agents.base import Agent, Launch, Turn, as_argument
from waved.agents.shell_text import simple_commands
from waved.agents.task import Definition, Options, Usage
from waved.agents.transcript import Transcript
from waved_protocol.errors import WavedError
from waved_protocol.messages.delegation_record import ACCESS_LEVELS

_PROMPT = re.compile(r"\{prompt(_file)?\}")


class Custom(Agent):
    resumes = False

    def __init__(self, definition: Definition) -> None:
        super().__init__(definition)
        self.levels = tuple(level for level in ACCESS_LEVELS if level in definition.access)
        self.allows_commands = bool(definition.allow_args)

    def launch(self, turn: Turn) -> Launch:
        def fill(match: re.Match[str]) -> str:
            return turn.prompt_path if match[1] else as_argument(turn.prompt)

        argv = [_PROMPT.sub(fill, word) for word in self.program]
        on_stdin = not any(map(_PROMPT.search, self.program))
        return Launch(argv + self._flags(turn.options), turn.prompt if on_stdin else None)

    launch_interactive = launch

    def _flags(self, options: Options) -> list[str]:
        definition = self.definition
        flags = list(definition.access.get(options.access, ()))
        if options.model:
            if not definition.model_args:
                raise WavedError(
                    "unsupported",
                    f"{self.name} cannot be given a model; add model_args = "
                    f'["--model", "{{model}}"] to [agents.{self.name}]',
                )
            flags += [word.replace("{model}", options.model) for word in definition.model_args]
        for command in (*options.allow, *simple_commands(*options.may_run)):
            flags += [word.replace("{command}", command) for word in definition.allow_args]
        return flags + options.args

    def transcript(self, options: Options, counted: Usage) -> Transcript:
        return Transcript(options, counted)

"""Just enough reading of shell text to grant commands and to explain refusals."""

import re

_SIMPLE_COMMAND = re.compile(r"""(?:'[^']*'|"(?:\\.|[^"\\])*"|\\.|[<>]&|&>|[^;&|\n])+""", re.S)
_QUOTED = re.compile(r"""'[^']*'|"(?:\\.|[^"\\])*\"""", re.S)
_WRITES = re.compile(r"^(?:touch|mkdir|rm|rmdir|mv|cp|tee|patch|sed -i\S*)\s|>\s*(?!/dev/)[^\s&>]")
_PROGRAM = re.compile(r"(?:\w+=\S*\s+)*([\w./+-]+)")


def simple_commands(*texts: str) -> list[str]:
    """The commands of lists and pipelines, as written. Agents check each on its own."""
    parts = (part.strip() for text in texts for part in _SIMPLE_COMMAND.findall(text))
    return [part for part in parts if part]


def writes_files(text: str) -> bool:
    """Whether it plainly edits files. Any other command may too."""
    return any(_WRITES.search(_QUOTED.sub("_", part)) for part in simple_commands(text))


def hides_effects(text: str) -> bool:
    """Whether it may do more than its commands' first words say, by redirection or substitution."""
    return any(mark in text for mark in ("`", "$(", "$'", "<(", ">", "#"))


def programs(text: str) -> list[str]:
    found = (_PROGRAM.match(part) for part in simple_commands(text.partition("\n")[0]))
    return list(dict.fromkeys(match[1] for match in found if match and match[1] != "cd"))

"""Reads a planner's answer: a promise that the goal is done, or a plan of tasks."""

import json
import re
from collections import Counter
from collections.abc import Collection, Sequence
from graphlib import CycleError, TopologicalSorter
from typing import Annotated

import msgspec
from msgspec import Meta, Struct, field

from waved_protocol.messages.delegation_record import ACCESS_LEVELS, Access
from waved_protocol.text import printable

MAX_NAME_BYTES = 100

_TASKS_OPEN = re.compile(r"^[ \t]*<wave-tasks>", re.MULTILINE)
_TASKS_CLOSE = "</wave-tasks>"
_PROMISE = re.compile(r"<wave-complete>(.*)</wave-complete>")
_FENCE = re.compile(r"^[ \t]*(`{3,}(?=[^`\n]*$)|~{3,})(.*)$", re.MULTILINE)
_NAME = re.compile(r"\w[\w.+@ -]*(?<! )")

_Path = Annotated[str, Meta(min_length=1, max_length=4096)]


class Malformed(Exception):
    """An answer that cannot be acted on. The message tells the planner what to mend."""


class PlannedTask(Struct, kw_only=True, forbid_unknown_fields=True):
    name: str
    prompt: str
    agent: str | None = None
    access: Access | None = None
    after: list[str] = []
    with_answers: list[str] = field(default_factory=list, name="with")
    files: Annotated[list[_Path], Meta(max_length=200)] = []


class Answer(Struct):
    remarks: str
    """What stands before the closing tag."""
    complete: bool = False
    tasks: list[PlannedTask] = []


def squeeze(text: str) -> str:
    return " ".join(text.split())


def read_answer(text: str, promise: str) -> Answer:
    """An answer with neither tag has only remarks. Raises `Malformed` for a misused tag."""
    text = text.rstrip()
    before, _, final_line = text.rpartition("\n")
    if promised := _PROMISE.fullmatch(final_line.strip()):
        if squeeze(promised[1]) != squeeze(promise):
            raise Malformed(f"the promise must be {promise!r}, not {_shown(promised[1])}")
        if _ends_inside_code(before):
            raise Malformed("the promise stands inside a code block, so it counts as a quotation")
        if _TASKS_OPEN.search(before):
            raise Malformed("the answer has both tasks and the promise; give one or the other")
        return Answer(before.strip(), complete=True)
    openings = list(_TASKS_OPEN.finditer(text))
    if not openings:
        return Answer(text.strip())
    if not text.endswith(_TASKS_CLOSE):
        raise Malformed(f"the answer must end with {_TASKS_CLOSE}, with nothing after it")
    last = openings[-1]
    tasks = _decode(text[last.end() : -len(_TASKS_CLOSE)])
    return Answer(text[: last.start()].strip(), tasks=tasks)


def _ends_inside_code(text: str) -> bool:
    opening = ""
    for fence, rest in _FENCE.findall(text):
        if not opening:
            opening = fence
        elif fence.startswith(opening) and not rest.strip():
            opening = ""
    return bool(opening)


def _decode(source: str) -> list[PlannedTask]:
    try:
        tasks = msgspec.json.decode(source.encode(errors="replace"), type=list[PlannedTask])
    except msgspec.ValidationError as error:
        keys = ", ".join(PlannedTask.__struct_encode_fields__)
        problem = f"the tasks do not fit the format: {printable(str(error), 300)}"
        raise Malformed(f"{problem} (a task's keys are {keys})") from None
    except (msgspec.DecodeError, RecursionError) as error:
        raise Malformed(f"the tasks are not valid JSON: {error}") from None
    if not tasks:
        raise Malformed("the list of tasks is empty")
    return tasks


def check_plan(
    tasks: Sequence[PlannedTask],
    *,
    agents: Sequence[str],
    access: Access,
    room: int,
    earlier: Collection[str],
) -> None:
    """Raise `Malformed` unless every task can run. `earlier` names the tasks of past rounds."""
    if len(tasks) > room:
        raise Malformed(f"the plan has {len(tasks)} tasks, and this round has room for {room}")
    # Names become file names, and some file systems ignore case.
    [(name, count)] = Counter(task.name.casefold() for task in tasks).most_common(1)
    if count > 1:
        raise Malformed(f"{count} tasks are named {_shown(name)}")
    known = {*earlier, *(task.name for task in tasks)}
    for task in tasks:
        if problem := _problem(task, agents, access, known):
            raise Malformed(f"task {_shown(task.name)} {problem}")
    try:
        TopologicalSorter({task.name: task.after + task.with_answers for task in tasks}).prepare()
    except CycleError as error:
        raise Malformed(f"tasks wait in a cycle: {' -> '.join(error.args[1])}") from None


def _problem(
    task: PlannedTask, agents: Sequence[str], access: Access, known: Collection[str]
) -> str | None:
    if not _NAME.fullmatch(task.name) or len(task.name.encode()) > MAX_NAME_BYTES:
        return (
            "has a name that is no plain file name; use letters, digits, - and _, "
            f"at most {MAX_NAME_BYTES} of them"
        )
    if not task.prompt.strip():
        return "has an empty prompt"
    if task.agent is not None and task.agent not in agents:
        return f"names the unknown agent {_shown(task.agent)}; choose among {', '.join(agents)}"
    if task.access and ACCESS_LEVELS.index(task.access) > ACCESS_LEVELS.index(access):
        return f"asks for {task.access} access, and this wave allows at most {access}"
    for name in task.after + task.with_answers:
        if name not in known:
            return f"waits for {_shown(name)}, which is no task of this wave"
    return None


def _shown(text: str) -> str:
    return json.dumps(printable(text, 120), ensure_ascii=False)

"""A wave for people: its status, and a line for each of its events. Every line is printable."""

from __future__ import annotations

import time

from waved.cli.output import STATE_STYLES
from waved.core.brief import brief
from waved_protocol.text import printable
from waved_protocol.units import format_cost, format_duration

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence
    from typing import Any

    from rich.text import Text

    Record = dict[str, Any]
    Line = tuple[str, str]
    """Text, and its style on a terminal."""

BAR_WIDTH = 20
UNSETTLED = ("waiting", "queued", "running", "applying")

_TASK_STYLES = STATE_STYLES | {"waiting": "dim", "applying": "cyan", "conflict": "red"}
_EVENT_LINES = {
    "wave_iteration_started": "iteration {iteration}",
    "wave_planning": "  planning (job {job})",
    "wave_planner_failed": "  the planner failed: {reason}",
    "wave_plan_rejected": "  the planner's answer was unusable: {reason}",
    "wave_planned": "  planned: {tasks}",
    "wave_task_started": "  {task}: handed to {agent} (job {job})",
    "wave_task_finished": "  {task}: {outcome}",
    "wave_promised": "  the planner says that the goal is reached",
    "wave_verifying": "  verifying (job {job})",
    "wave_completion_refused": "  not done: {reason}",
    "wave_paused": "  paused: {reason}",
    "wave_warning": "warning: {reason}",
}


def event_line(event: Record) -> str | None:
    """`None` for an event that adds nothing to the lines around it."""
    if event["type"] not in _EVENT_LINES:
        return None
    if event["type"] == "wave_planned":
        event = event | {"tasks": ", ".join(event["tasks"])}
    elif event["type"] == "wave_task_finished":
        facts = (_words(event["state"]), _time(event["duration"]), _money(event["cost"]))
        reason = f": {event['reason']}" if event["reason"] else ""
        event = event | {"outcome": ", ".join(filter(None, facts)) + reason}
    return printable(_EVENT_LINES[event["type"]].format_map(event))


def headline(wave: Record) -> str:
    state = wave["phase"] if wave["state"] == "running" else _words(wave["state"])
    if wave["paused"]:
        return printable(f"wave {wave['id']} paused: {wave['paused']}")
    if state == "planning" and not wave["planner"]:
        state = "planning in Claude Code"
    reason = f": {wave['reason']}" if wave["reason"] else ""
    return printable(f"wave {wave['id']} {state}{reason}")


def status(wave: Record) -> list[Line]:
    style = {"running": "cyan", "completed": "green"}.get(wave["state"], "red")
    lines = [(headline(wave), f"bold {style}")]
    facts = {"goal": brief(wave["goal"], 200), "folder": wave["cwd"], **_progress(wave)}
    facts |= {"setback": wave["setback"], "warning": wave["warning"]}
    lines += _facts(facts)
    if wave["tasks"]:
        lines += [("", ""), *_task_table(wave["tasks"])]
    if wave["summary"]:
        said = wave["summary"].expandtabs().splitlines()
        lines += [("", ""), *((printable(line), "") for line in said)]
    return lines


def live(wave: Record) -> list[Line]:
    """What is going on right now."""
    active = [task for task in wave["tasks"] if task["state"] in UNSETTLED]
    return [("", ""), (headline(wave), "bold"), *_facts(_progress(wave)), *_task_table(active)]


def plain(lines: Sequence[Line]) -> str:
    return "\n".join(text for text, _ in lines)


def styled(lines: Sequence[Line], wrap: bool = True) -> Text:
    from rich.text import Text

    joiner = Text("\n") if wrap else Text("\n", no_wrap=True, overflow="ellipsis")
    return joiner.join(Text(text, style) for text, style in lines)


def cleaned(result: Record) -> str:
    count = len(result["removed"])
    lines = [f"removed {count} file{'' if count == 1 else 's'}"]
    lines += [printable(f"kept {path}: {reason}") for path, reason in result["kept"].items()]
    return "\n".join(lines)


def list_row(wave: Record) -> list[object]:
    rounds = f"{wave['iteration']}/{wave['max_iterations']}"
    goal = brief(wave["goal"], 100)
    return [wave["id"], wave["state"], rounds, _money(wave["cost"]), wave["cwd"], goal]


def _progress(wave: Record) -> dict[str, str | None]:
    now = wave["finished_at"] or time.time() * 1000
    states = [task["state"] for task in wave["tasks"]]
    ended = sum(state not in UNSETTLED for state in states)
    unsuccessful = ended - states.count("succeeded")
    tasks = f"{_bar(ended, len(states))} ended" if states else None
    cost = _money(wave["cost"]) or ("$0.00" if wave["budget"] else "not reported")
    spent = format_duration(max(0, now - wave["started_at"]) / 1000)
    if wave["deadline"] and not wave["finished_at"]:
        spent += f", {format_duration(max(0, wave['deadline'] - now) / 1000)} left"
    return {
        "iteration": _bar(wave["iteration"], wave["max_iterations"]),
        "tasks": f"{tasks}, {unsuccessful} without success" if unsuccessful else tasks,
        "cost": f"{cost} of {_money(wave['budget'])}" if wave["budget"] else cost,
        "time": spent,
        "job": wave["job"] and f"{wave['job']}  {brief(wave['progress'] or '', 200)}".rstrip(),
    }


def _facts(facts: dict[str, str | None]) -> list[Line]:
    return [(printable(f"{name:<10} {value}"), "") for name, value in facts.items() if value]


def _bar(done: int, total: int) -> str:
    return f"[{'#' * round(BAR_WIDTH * done / total):-<{BAR_WIDTH}}] {done}/{total}"


def _task_table(tasks: Sequence[Record]) -> Iterator[Line]:
    if not tasks:
        return
    rows = [["ROUND", "TASK", "STATE", "AGENT", "JOB", "TIME", "COST", "NOTE"]]
    for task in tasks:
        note = task["reason"] or task["progress"] or task["output"] or ""
        cells = [task["iteration"], task["name"], task["state"], task["agent"], task["job"] or ""]
        cells += [_time(task["duration"]), _money(task["cost"]), brief(note, 300)]
        rows.append([printable(str(cell)) for cell in cells])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    styles = ["bold", *(_TASK_STYLES[task["state"]] for task in tasks)]
    for row, style in zip(rows, styles, strict=True):
        yield "  ".join(map(str.ljust, row, widths, strict=True)).rstrip(), style


def _words(state: str) -> str:
    return state.replace("_", " ")


def _time(seconds: float | None) -> str:
    return "" if seconds is None else format_duration(seconds)


def _money(dollars: float | None) -> str:
    return "" if dollars is None else format_cost(dollars)

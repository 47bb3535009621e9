"""An event as one line for people. Nothing in an event can break the line or command a terminal."""

from __future__ import annotations

import binascii
import json
import os
import time

from waved.cli.output import STATE_STYLES
from waved_protocol.text import printable
from waved_protocol.units import format_cost, format_duration

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

MAX_CHARS = 400
TITLE_CHARS = 40
TYPE_WIDTH = 18

_UNSAID = ("seq", "type", "ts", "origin")
_PLACE = ("terminal", "session", "pane_id")
_WARNINGS = ("gap", "terminal_disconnected", "rule_dropped")


def clock(event: dict[str, Any]) -> str:
    moment = time.localtime(event["ts"] / 1000)
    return time.strftime("%T" if moment[:3] == time.localtime()[:3] else "%b %d %T", moment)


def style(event: dict[str, Any]) -> str:
    """One of the values of `STATE_STYLES`, `blue`, or nothing."""
    if event["type"] in _WARNINGS:
        return "red"
    if event["type"] == "command_finished" and event.get("exit_code") is not None:
        return "red" if event["exit_code"] else "green"
    if event["type"] == "wave_finished":
        return "green" if event["state"] == "completed" else "red"
    return "blue" if event["type"] == "custom" else STATE_STYLES.get(event.get("state", ""), "")


def short_folder(path: str) -> str:
    home = os.path.expanduser("~")
    return "~" + path.removeprefix(home) if f"{path}/".startswith(f"{home}/") else path


def tells_job(event: dict[str, Any]) -> bool:
    """Whether it carries a job's state and the rest of its summary."""
    return bool(event["type"].startswith("job_") and "state" in event)


def describe(event: dict[str, Any]) -> str:
    """All that follows the time and the type."""
    if event["type"] == "custom":
        parts = [event["name"], None if event.get("data") is None else _json(event["data"])]
    elif tells_job(event):
        parts = _job_parts(event)
    else:
        parts = _other_parts(event)
    return printable("  ".join(filter(None, parts)), MAX_CHARS)


def _job_parts(event: dict[str, Any]) -> list[str | None]:
    get, ended = event.get, event["type"] == "job_finished"
    subject = f"#{event['job']} {printable(event['title'], TITLE_CHARS)}"
    if event["type"] == "job_started":
        return [subject, f"in {get('pane') or get('terminal')}"]
    if not ended:
        queue = get("queue") not in (None, "default") and event["type"] == "job_queued"
        return [
            subject,
            get("progress") or get("held") or (f"in {get('queue')}" if queue else None),
        ]
    outcome = event["state"].replace("_", " ")
    if get("duration") is not None:
        outcome += f" after {format_duration(event['duration'])}"
    return [
        subject,
        outcome,
        None if get("cost") is None else format_cost(event["cost"]),
        get("reason"),
    ]


def _other_parts(event: dict[str, Any]) -> list[str | None]:
    place = ":".join(str(event[name]) for name in _PLACE if event.get(name) is not None)
    fields = (
        _field(name, value)
        for name, value in event.items()
        if value is not None and name not in _UNSAID and name not in _PLACE
    )
    return [place, " ".join(fields)]


def _field(name: str, value: Any) -> str:
    if name == "data_base64":
        return binascii.a2b_base64(value).decode(errors="surrogateescape")
    if name == "duration":
        value = format_duration(value)
    elif name == "cwd":
        value = short_folder(value)
    elif name == "cost":
        value = format_cost(value)
    return f"{name}={value if isinstance(value, str) and ' ' not in value else _json(value)}"


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)

"""The events that a rule can follow, and their fields, so that a slip is refused at load."""

import fnmatch
from collections.abc import Collection
from typing import get_args

from waved.core.spelling import suggest
from waved.rules.conditions import Condition
from waved_protocol.messages.jobs import State
from waved_protocol.messages.waves import Ending

_PANE = "terminal session pane_id job"
_JOB = (
    "job state exit_code title label queue agent reason duration cost terminal pane attempt "
    "parent origin"
)
_WAVE = "wave iteration origin"
_WAVE_START = f"{_WAVE} goal cwd max_iterations planner agents"

# Those whose cause is known. A rule on any other, such as `queue_changed`, could feed itself.
_FIELDS = {
    "command_finished": f"{_PANE} cwd exit_code",
    "cwd_changed": f"{_PANE} cwd",
    "title_changed": f"{_PANE} title",
    "layout_changed": "terminal session renamed_from",
    "terminal_connected": "terminal session sessions",
    "terminal_disconnected": "terminal session reason",
    "gap": f"{_PANE} reason first",
    "custom": "name data job origin",
    "job_queued": f"{_JOB} cwd",
    "job_held": f"{_JOB} held",
    "job_started": _JOB,
    "job_progress": f"{_JOB} progress",
    "job_requeued": f"{_JOB} held",
    "job_finished": f"{_JOB} cwd",
    "wave_started": _WAVE_START,
    "wave_resumed": _WAVE_START,
    "wave_paused": f"{_WAVE} reason",
    "wave_continued": f"{_WAVE} reason",
    "wave_finished": f"{_WAVE} state reason cwd tasks cost duration",
    "wave_iteration_started": _WAVE,
    "wave_planning": f"{_WAVE} job",
    "wave_planned": f"{_WAVE} tasks",
    "wave_plan_rejected": f"{_WAVE} reason repair",
    "wave_planner_failed": f"{_WAVE} reason",
    "wave_task_started": f"{_WAVE} task job agent",
    "wave_task_finished": f"{_WAVE} task job agent state reason cost duration output",
    "wave_promised": _WAVE,
    "wave_verifying": f"{_WAVE} job",
    "wave_verified": f"{_WAVE} job passed",
    "wave_completion_refused": f"{_WAVE} reason",
    "wave_warning": f"{_WAVE} reason",
}
TRIGGERS = {name: {"type", "seq", "ts", *fields.split()} for name, fields in _FIELDS.items()}

_STATES = {"wave_finished": get_args(Ending), "wave_task_finished": (*get_args(State), "conflict")}
_NUMBERS = ("exit_code", "job", "parent", "attempt", "duration", "cost", "wave", "iteration")


def types_of(globs: list[str]) -> frozenset[str]:
    if not globs:
        raise ValueError("type: name at least one type of event")
    for glob in globs:
        if not fnmatch.filter(TRIGGERS, glob):
            custom = f'for a published event, write type = "custom" and when.name = "{glob}"'
            mend = suggest(glob.lower(), TRIGGERS, otherwise=custom)
            raise ValueError(f"type: `{glob}` is no event that a rule can follow; {mend}")
    return frozenset(name for glob in globs for name in fnmatch.filter(TRIGGERS, glob))


def check_condition(condition: Condition, types: Collection[str]) -> None:
    """Refuse one that names a field or a value that none of these events can have."""
    field = condition.path[0]
    bearers = [name for name in types if field in TRIGGERS[name]]
    if not bearers:
        mend = suggest(field, {known for name in types for known in TRIGGERS[name]})
        if "custom" in types:
            mend = f"for a key of its data write when.data.{field}, or {mend}"
        raise ValueError(f"when.{field}: these events have no such field; {mend}")
    for value in condition.values:
        if field in _NUMBERS and isinstance(value, str):
            raise ValueError(f"when.{field}: it is a number, so write it without quotes")
        if field == "state":
            states = {state for name in bearers for state in _STATES.get(name, get_args(State))}
            if value not in states:
                raise ValueError(
                    f"when.state: it is never `{value}`; {suggest(str(value), states)}"
                )

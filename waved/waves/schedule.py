"""Which tasks of a round may run now, and with how much money."""

from waved.waves.actions import StartTask
from waved.waves.model import IN_FLIGHT, WaveState
from waved.waves.paths import may_overlap
from waved_protocol.messages.waves import WaveTask


def _exclude_each_other(first: WaveTask, second: WaveTask, isolated: bool) -> bool:
    if may_overlap(tuple(first.files), tuple(second.files)):
        return True
    # A task that may edit and names no files might touch any that another task edits.
    both_edit = "read" not in (first.access, second.access)
    return both_edit and not isolated and not (first.files and second.files)


def prerequisites(state: WaveState, task: WaveTask) -> list[WaveTask]:
    """Those of its own round. The planner has seen how earlier ones ended."""
    named = map(state.latest, task.after + task.with_answers)
    return [other for other in named if other.iteration == task.iteration]


def _startable(state: WaveState) -> list[int]:
    """The places of waiting tasks that can all start together, in the planner's order."""
    tasks = state.round()
    busy = [task for _, task in tasks if task.state in IN_FLIGHT]
    chosen = []
    for place, task in tasks:
        if (
            task.state == "waiting"
            and len(busy) < state.terms.max_parallel
            and all(other.state == "succeeded" for other in prerequisites(state, task))
            and not any(_exclude_each_other(task, other, state.terms.worktrees) for other in busy)
        ):
            busy.append(task)
            chosen.append(place)
    return chosen


def next_start(state: WaveState) -> StartTask | None:
    places, left = _startable(state), state.money_left
    if not places:
        return None
    if left is None:
        return StartTask(places[0], None)
    # Tasks that run together split what is left, so that together they stay within it.
    reserved = sum(state.details[place].reserved for place, _ in state.round())
    share = round((left - reserved) / len(places), 6)
    return StartTask(places[0], share or left) if share > 0 or not reserved else None

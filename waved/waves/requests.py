"""The requests for the jobs of a wave: its planner, its tasks and its verify command."""

from typing import Any

from waved.waves.model import WaveState
from waved_protocol.messages.delegation import Delegate
from waved_protocol.messages.delegation_record import Access
from waved_protocol.messages.jobs import Submit
from waved_protocol.messages.waves import WaveOptions

_FOR_EVERY_JOB = (
    *("cwd", "env", "set_env", "umask", "queue", "priority", "label", "keep"),
    *("on", "session", "tab", "target", "position", "size"),
)
_FOR_TASKS = ("allow", "model", "agent_args", "timeout", "retries", "shared")


def _pick(options: WaveOptions[Any], names: tuple[str, ...]) -> dict[str, Any]:
    return {name: getattr(options, name) for name in names}


def _own_timeout(options: WaveOptions[Any], default: float) -> float:
    """A short limit for tasks must not starve the planner or the verify command."""
    return 0 if options.timeout == 0 else max(options.timeout or 0, default)


def for_planner(
    options: WaveOptions[Any], agent: str, prompt: str, budget: float | None, timeout: float
) -> Delegate:
    """It gets none of the options that could widen its access."""
    return Delegate(
        **_pick(options, _FOR_EVERY_JOB),
        agent=agent,
        prompt=prompt,
        access="read",
        answer_only=True,
        model=options.planner_model or (options.model if agent in options.agents else None),
        budget=budget,
        timeout=_own_timeout(options, timeout),
    )


def for_worker(
    options: WaveOptions[Any], agent: str, prompt: str, budget: float | None, access: Access
) -> Delegate:
    return Delegate(
        **_pick(options, _FOR_EVERY_JOB + _FOR_TASKS),
        agent=agent,
        prompt=prompt,
        access=access,
        budget=budget,
        may_run=[options.verify] if options.verify else [],
        worktree=options.worktrees and access != "read",
    )


def for_task(
    options: WaveOptions[Any], state: WaveState, place: int, budget: float | None
) -> Delegate:
    task = state.wave.tasks[place]
    request = for_worker(options, task.agent, state.details[place].prompt, budget, task.access)
    sources = map(state.latest, task.with_answers)
    request.with_jobs = [other.job for other in sources if other.job and other.state == "succeeded"]
    return request


def for_verify(options: WaveOptions[Any], timeout: float) -> Submit:
    return Submit(
        **_pick(options, _FOR_EVERY_JOB),
        argv=["/bin/sh", "-c", options.verify or ""],
        timeout=_own_timeout(options, timeout),
    )

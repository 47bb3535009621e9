"""What a delegation may ask for, given its agent, its queue and the jobs that it descends from."""

from msgspec import Struct

from waved.agents import shell_text
from waved.agents.base import Agent
from waved.agents.catalog import agent_for
from waved.agents.task import Options, Task
from waved.delegation.budgets import Budgets
from waved.delegation.payload import TASK
from waved.jobs.model import Entry
from waved_protocol.errors import WavedError
from waved_protocol.messages.delegation_record import ACCESS_LEVELS, Access


class Allowance(Struct, frozen=True):
    """The most that a job can pass on to what it submits."""

    access: Access = "full"
    budget: float | None = None


def lower(*levels: Access) -> Access:
    return min(levels, key=ACCESS_LEVELS.index)


def allowance(budgets: Budgets, parent: Entry | None) -> Allowance:
    levels = (TASK.of(each).options.access for each in budgets.lineage(parent))
    return Allowance(lower("full", *levels), budgets.remaining(parent))


def check(
    task: Task, budget: float | None, queue: str, parent: Entry | None, budgets: Budgets
) -> None:
    agent = agent_for(task.agent)
    for ancestor in budgets.lineage(parent):
        _check_ceiling(task, ancestor)
    for text in task.options.may_run:
        check_command(text, parent, budgets)
    _check_access(agent, task)
    inherited = budgets.remaining(parent)
    if parent and inherited is not None and inherited <= 0:
        raise WavedError("limit", f"the budget that covers job {parent.job.id} is spent")
    for applies, what, mend in (
        (budget, "--budget", "leave it out"),
        (inherited, "the budget of the job that this comes from", "use another agent"),
        (budgets.left_today(queue), f"queue {queue}'s daily budget", "use another --queue"),
    ):
        if applies is not None and (task.tty or not agent.reports_cost):
            how = "on a terminal" if agent.reports_cost else "while it runs"
            problem = f"{agent.name} reports no cost {how}, so {what} cannot be kept"
            raise WavedError("unsupported", f"{problem}; {mend}")


def check_command(text: str, parent: Entry | None, budgets: Budgets) -> None:
    """waved runs commands outside any agent's checks, so a reading agent gets only its own."""
    for ancestor in budgets.lineage(parent):
        above = TASK.of(ancestor)
        options = above.options
        if options.access != "read" or not agent_for(above.agent).levels or text in options.may_run:
            continue
        commands = shell_text.simple_commands(text)
        if shell_text.hides_effects(text) or not all(_allowed(each, options) for each in commands):
            whose = f"this comes from job {ancestor.job.id}, which has read access"
            raise WavedError("denied", f"{whose} and may run only what --allow and --verify name")


def _allowed(command: str, options: Options) -> bool:
    return any(f"{command} ".startswith(f"{start} ") for start in options.allow)


def _check_access(agent: Agent, task: Task) -> None:
    options = task.options
    if not agent.levels:
        return
    if options.access not in agent.levels:
        choices = " or ".join(f"--access {level}" for level in agent.levels)
        problem = f"{agent.name} cannot be held to {options.access} access"
        raise WavedError("unsupported", f"{problem}; it runs with {choices}")
    if options.allow and not agent.allows_commands:
        raise WavedError(
            "unsupported",
            f"{agent.name} cannot be told which commands it may run; "
            f"leave out --allow, or add `allow_args` to [agents.{agent.name}]",
        )


def _check_ceiling(task: Task, ancestor: Entry) -> None:
    asked, above = task.options, TASK.of(ancestor)
    ceiling = above.options
    whose = f"this comes from job {ancestor.job.id}, which has {ceiling.access} access"
    if lower(asked.access, ceiling.access) != asked.access:
        raise WavedError("denied", f"{whose}, so it cannot have {asked.access} access")
    if ceiling.access == "full":
        return
    if asked.args and asked.args != ceiling.args:
        raise WavedError("denied", f"{whose}; extra arguments for the agent could raise that")
    if agent_for(above.agent).levels:
        for command in asked.allow:
            if not _allowed(command, ceiling):
                raise WavedError("denied", f"{whose} and was not given --allow {command}")

"""Prepares a new job with the options of an ended one."""

import copy

from waved.jobs.caller import CallerProcess
from waved.jobs.jobs import Jobs
from waved.jobs.model import Entry
from waved.store.environments import read_variables
from waved.terminals.registry import Destination
from waved_protocol.errors import WavedError
from waved_protocol.messages.jobs import Job, Retry, Submit


def prepare_retry(
    jobs: Jobs, old: Entry, request: Retry, parent: Entry | None, session: str | None
) -> Entry:
    """As `Admission.prepare`. Raises `WavedError` if `old` cannot be run again as it was."""
    job, plan = old.job, old.plan
    if not old.ended:
        raise WavedError("conflict", f"job {job.id} is {job.state}; cancel it or wait for it")
    if plan.stdin == "overflowed":
        raise WavedError("conflict", f"job {job.id}'s input was too long to keep")
    if plan.stdin == "streaming" or job.input_cut:
        message = f"job {job.id}'s piped input had not ended, so a retry might lack some of it"
        raise WavedError("conflict", f"{message}; run it again instead")
    options = Submit(
        argv=job.argv,
        cwd=job.cwd,
        env=request.env,
        set_env=_load_explicit_variables(jobs, old) | request.set_env,
        delay=plan.delay if request.delay is None else request.delay,
        umask=plan.umask,
        timeout=job.timeout,
        queue=job.queue,
        priority=job.priority,
        retries=job.retries,
        label=job.label,
        key=request.key,
        keep=job.keep,
        notify=job.notify,
        tty=plan.tty,
        quiet_for=plan.quiet_for,
        after=_list_dependencies(jobs, job),
    )
    entry = jobs.admission.prepare(
        options,
        job.argv,
        destination=Destination(
            job.terminal, plan.placement, plan.terminal_named, plan.caller_pane
        ),
        parent=parent,
        title=job.title,
        driver=plan.driver,
        payload=copy.deepcopy(plan.payload),
        agent=job.agent,
        like=old,
        caller=CallerProcess(plan.limits, session),
    )
    if plan.stdin != "none":
        jobs.admission.give_input(entry, jobs.files.stdin(job.id))
    return entry


def _load_explicit_variables(jobs: Jobs, entry: Entry) -> dict[str, str]:
    if not entry.plan.has_explicit_variables:
        return {}
    path = jobs.files.get_variables_path(entry.job.id)
    try:
        return read_variables(path)
    except OSError as error:
        message = f"cannot read job {entry.job.id}'s --env from {path}: {error.strerror}"
        raise WavedError("conflict", f"{message}; run it again instead") from None


def _list_dependencies(jobs: Jobs, job: Job) -> list[int]:
    """Its dependencies, each replaced by its latest retry."""
    after = []
    table = jobs.table
    for dependency in map(table.latest_retry, filter(None, map(table.find, job.after))):
        if dependency.ended and dependency.job.state != "succeeded":
            first = dependency.job.id
            message = f"job {job.id} comes after job {first}, which did not succeed"
            raise WavedError("conflict", f"{message}; retry that first")
        after.append(dependency.job.id)
    return after

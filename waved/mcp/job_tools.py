"""Tools that queue jobs, wait for them and read their results."""

import asyncio
import codecs
import os
import time
from typing import Annotated, Any

import msgspec
from msgspec import Meta

from waved.client import AsyncClient
from waved.client.wire import caller_fields
from waved.mcp.tool import MAX_TEXT_BYTES, MAX_WAIT, Arguments, Patience, Tool, absolute, given
from waved_protocol.errors import WavedError
from waved_protocol.messages.delegation import Delegate, Dollars, ListAgents
from waved_protocol.messages.delegation_record import Access
from waved_protocol.messages.jobs import (
    Cancel,
    Job,
    ListJobs,
    Output,
    Show,
    State,
    Stream,
    Submit,
    Wait,
)
from waved_protocol.units import parse_duration

JobIds = Annotated[list[int], Meta(min_length=1, max_length=100)]
_BRIEF = ("id", "state", "title", "exit_code", "reason", "held", "label", "agent", "cost", "pane")


def _about(text: str) -> Meta:
    return Meta(description=text)


def _ended(job: Job) -> bool:
    return job.state not in ("queued", "running")


def brief(job: Job) -> dict[str, Any]:
    facts = {name: getattr(job, name) for name in (*_BRIEF, "duration", "progress")}
    if delegation := job.delegation:
        facts["refusals"] = delegation.refusals or None
        facts["verification"] = delegation.verification
        facts["worktree"] = delegation.worktree
    return {name: value for name, value in facts.items() if value is not None}


async def _read(
    daemon: AsyncClient, job: Job, stream: Stream, offset: int, limit: int
) -> dict[str, Any]:
    """A piece of a stream that does not end inside a character, and where the rest begins."""
    chunk = await daemon.call(Output(job=job.id, stream=stream, offset=offset, limit=limit))
    end = offset + len(chunk.data)
    decoder = codecs.getincrementaldecoder("utf-8")("replace")
    piece: dict[str, Any] = {"text": decoder.decode(chunk.data, end >= chunk.size and _ended(job))}
    end -= len(decoder.getstate()[0])
    if offset or end < chunk.size or not _ended(job):
        piece |= {"offset": offset, "next_offset": end, "size": chunk.size}
    return piece


async def _outcome(daemon: AsyncClient, job: Job, room: int) -> dict[str, Any]:
    """The record, with the start of an answer or the end of a command's output."""
    outcome = brief(job)
    if not _ended(job):
        verb = "running" if job.state == "running" else "running (it is queued)"
        return outcome | {"note": f"still {verb}; call wait with jobs=[{job.id}]"}
    wanted: list[tuple[str, Stream, int]] = []
    stderr_room = 0 if job.delegation and job.state == "succeeded" else room // 4
    if job.delegation:
        wanted.append(("answer", "stdout", room - stderr_room))
    else:
        wanted.append(("stdout", "stdout", room - min(stderr_room, job.stderr_bytes)))
    if stderr_room and job.stderr_bytes:
        wanted.append(("stderr", "stderr", stderr_room))
    for name, stream, limit in wanted:
        size = job.stdout_bytes if stream == "stdout" else job.stderr_bytes
        offset = 0 if name == "answer" else max(size - limit, 0)
        piece = await _read(daemon, job, stream, offset, limit)
        outcome[name] = piece.pop("text")
        if piece:
            outcome[f"{name}_cut"] = piece
            outcome["note"] = "some output was left out; the result tool reads any part of it"
    return outcome


async def _wait(daemon: AsyncClient, jobs: list[int], patience: float) -> list[dict[str, Any]]:
    timeout = max(min(patience, MAX_WAIT), 0)
    # An unknown number must be an error at once, not after the others have been waited for.
    await asyncio.gather(*(daemon.call(Show(job=job)) for job in jobs))
    records = await asyncio.gather(*(daemon.call(Wait(job=job, timeout=timeout)) for job in jobs))
    room = MAX_TEXT_BYTES // max(sum(map(_ended, records)), 1)
    return await asyncio.gather(*(_outcome(daemon, job, room) for job in records))


class Queueing(Arguments, kw_only=True):
    wait: Patience = MAX_WAIT
    cwd: Annotated[str, _about("The job's folder; yours by default.")] | None = None
    timeout: Annotated[str | float, _about("Ends the job, like 90s or 1h.")] | None = None
    after: Annotated[list[int], _about("Start only once these jobs have succeeded.")] = []
    label: Annotated[str, _about("Names a batch, for jobs and review.")] | None = None
    queue: str = "default"
    on: Annotated[str, _about("The terminal to show it in; local is headless.")] | None = None
    key: Annotated[str, _about("A repeated key returns the first job.")] | None = None


async def _queue(
    daemon: AsyncClient, kind: type[Submit | Delegate], chosen: Queueing, **fields: Any
) -> object:
    started = time.monotonic()
    try:
        timeout = None if chosen.timeout is None else parse_duration(str(chosen.timeout))
    except ValueError as error:
        raise WavedError("bad_request", f"timeout: {error}") from None
    own = caller_fields() | given(chosen, "wait", "command")
    own |= {"cwd": absolute(chosen.cwd), "timeout": timeout}
    job = await daemon.call(kind(**own | fields))
    left = min(chosen.wait, MAX_WAIT) - (time.monotonic() - started)
    (outcome,) = await _wait(daemon, [job.id], left)
    return outcome


class DelegateArguments(Queueing, kw_only=True):
    """Hand a task to a coding agent, and get its answer or "still running". The agent knows
    nothing of your conversation, so the prompt must stand alone. For parallel work, pass wait=0
    to each, then call wait. Jobs that edit one checkout take turns unless they have worktrees."""

    prompt: str
    agent: Annotated[str, _about("One that the agents tool lists.")] | None = None
    access: Annotated[Access, _about("edit by default; full skips the agent's checks.")] | None = (
        None
    )
    allow: Annotated[list[str], _about("Commands that it may run, like 'git status'.")] = []
    verify: Annotated[str, _about("Shell text that must exit 0 for it to succeed.")] | None = None
    worktree: Annotated[bool, _about("Edit a copy; bring it back with diff and apply.")] = False
    shared: Annotated[bool, _about("Do not take turns with other editing jobs.")] = False
    model: str | None = None
    budget: Annotated[Dollars, _about("US dollars, with the jobs that it starts.")] | None = None
    resume: Annotated[int, _about("Continue this job's conversation.")] | None = None
    with_jobs: Annotated[list[int], _about("Add these jobs' answers to the prompt.")] = (
        msgspec.field(default_factory=list, name="with")
    )


async def _delegate(daemon: AsyncClient, chosen: DelegateArguments) -> object:
    if chosen.resume and not chosen.cwd:
        # A conversation goes on in its own folder.
        return await _queue(daemon, Delegate, chosen, cwd=None)
    return await _queue(daemon, Delegate, chosen)


class RunArguments(Queueing, kw_only=True):
    """Run a command as a job that the user can watch and that outlives this call, and get its
    exit code and output or "still running". Give either command or argv."""

    command: Annotated[str, _about("Text for sh -c.")] | None = None
    argv: Annotated[list[str], _about("A program and its arguments, with no shell.")] = []
    stdin: str | None = None


async def _run(daemon: AsyncClient, chosen: RunArguments) -> object:
    if bool(chosen.command) == bool(chosen.argv):
        raise WavedError("bad_request", "give either command or argv")
    argv = ["/bin/sh", "-c", chosen.command] if chosen.command else chosen.argv
    return await _queue(daemon, Submit, chosen, argv=argv)


class WaitArguments(Arguments):
    """Wait for jobs and get their results. One that has not ended in time says "still running"
    and goes on: call again."""

    jobs: JobIds
    wait: Patience = MAX_WAIT


async def _wait_for(daemon: AsyncClient, chosen: WaitArguments) -> object:
    return {"jobs": await _wait(daemon, list(dict.fromkeys(chosen.jobs)), chosen.wait)}


class CancelArguments(Arguments):
    """End jobs, and the jobs that they started."""

    jobs: JobIds


async def _cancel(daemon: AsyncClient, chosen: CancelArguments) -> object:
    records = await asyncio.gather(*(daemon.call(Cancel(job=job)) for job in chosen.jobs))
    return {"jobs": [brief(job) for job in records]}


class ResultArguments(Arguments):
    """Read a job's record and output without waiting. An agent's answer is its stdout, and its
    progress is its stderr. While next_offset is below size there is more."""

    job: int
    stream: Stream = "stdout"
    offset: Annotated[int, Meta(ge=0, description="In bytes.")] = 0


async def _result(daemon: AsyncClient, chosen: ResultArguments) -> object:
    job = await daemon.call(Show(job=chosen.job))
    return brief(job) | await _read(daemon, job, chosen.stream, chosen.offset, MAX_TEXT_BYTES)


class JobsArguments(Arguments):
    """List the newest jobs. held says why a queued one waits."""

    label: str | None = None
    states: list[State] = []
    limit: Annotated[int, Meta(ge=1, le=100)] = 20


async def _jobs(daemon: AsyncClient, chosen: JobsArguments) -> object:
    listed = await daemon.call(ListJobs(**given(chosen)))
    return {"jobs": [brief(job) for job in listed.jobs], "more": listed.more}


class AgentsArguments(Arguments):
    """List the agents that delegate knows. One with no path is not installed."""


async def _agents(daemon: AsyncClient, _: AgentsArguments) -> object:
    return await daemon.call(ListAgents(path=os.environ.get("PATH")))


TOOLS = [
    Tool("delegate", "destroys", DelegateArguments, _delegate),
    Tool("run", "destroys", RunArguments, _run),
    Tool("wait", "reads", WaitArguments, _wait_for),
    Tool("cancel", "destroys", CancelArguments, _cancel),
    Tool("result", "reads", ResultArguments, _result),
    Tool("jobs", "reads", JobsArguments, _jobs),
    Tool("agents", "reads", AgentsArguments, _agents),
]

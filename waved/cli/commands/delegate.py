"""Hand a task to a coding agent, and print its answer.

  wavectl delegate --agent claude --prompt "audit ./pkg for data races"
  wavectl delegate --prompt-file task.md --verify 'make test' --worktree
  wavectl delegate --agent claude,codex --access read < question.txt
  wavectl delegate --each files.txt --prompt 'add type hints to {}' --detach

The job's number goes to stderr at once, and the answer alone to stdout. Exits 0 only if every job
succeeded. Ctrl-C cancels; if this command is killed or hung up on, the jobs go on.
"""

from __future__ import annotations

import argparse
import os
import select
import stat
from contextlib import suppress

from waved.cli.agent_options import add_agent_options, agent_fields, agent_names, read_text
from waved.cli.answers import collect
from waved.cli.options import add_job_options, add_json, job_fields, job_numbers
from waved.cli.output import print_json, warn
from waved.cli.submission import queue
from waved.client.connection import Connection
from waved_protocol.errors import WavedError
from waved_protocol.text import printable

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_PASSED_AS_THEY_ARE = ("verify", "verify_retries", "with", "worktree", "shared", "mode")


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [OPTIONS] [--prompt TEXT | --prompt-file FILE] [-- AGENT-ARG...]"
    add = parser.add_argument
    agents = "see `wavectl agents` (default: claude)"
    add("--agent", type=agent_names, action="extend", metavar="A[,B]", help=agents)
    prompt = parser.add_mutually_exclusive_group().add_argument
    prompt("--prompt", metavar="TEXT", help="the task (default: what is on stdin)")
    prompt("--prompt-file", metavar="FILE", help="read the task from a file")
    add("--each", metavar="FILE", help="a job for each line, which replaces {} in the prompt")
    add("--resume", type=int, metavar="ID", help="continue that job's conversation")
    add("--with", type=job_numbers, action="extend", metavar="ID", help="add that job's answer")
    add("--detach", action="store_true", help="print the job's number and return")
    add(
        "--progress",
        action=argparse.BooleanOptionalAction,
        help="show the agent's progress on stderr (default: if that is a terminal)",
    )
    add_json(parser)
    group = parser.add_argument_group("the agent")
    add_agent_options(group)
    add = group.add_argument
    add("--verify", metavar="COMMAND", help="succeed only if this passes afterwards")
    add("--verify-retries", type=int, metavar="N", help="failures that go back to it (default: 2)")
    add("--worktree", action="store_true", help="work in a git worktree and branch of its own")
    add("--shared", action="store_true", help="do not take turns with other jobs that edit here")
    add("--mode", choices=("stream", "scrollback"), help="scrollback: the answer is its screen")
    parser.add_argument("agent_args", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)
    add_job_options(parser)


def run(args: argparse.Namespace) -> int:
    fields = _shared_fields(args)
    agents = args.agent or []
    prompt, lines = _prompt(args), _lines(args)
    daemon = Connection(autostart=True)
    headings: list[str | None]
    if lines or len(agents) > 1:
        if args.resume:
            raise WavedError("bad_request", "--resume continues one conversation with one prompt")
        prompts = [_with_line(prompt, line) for line in lines] or [prompt]
        fields |= {"agents": agents, "prompts": prompts}
        jobs = queue(daemon, "delegate_many", fields, not args.detach)["jobs"]
        labels = agents if len(agents) > 1 else [""]
        headings = [_heading(agent, line) for line in lines or [""] for agent in labels]
    else:
        fields |= {"agent": agents[0] if agents else None, "prompt": prompt, "resume": args.resume}
        jobs, headings = [queue(daemon, "delegate", fields, not args.detach)], [None]
    for job in jobs:
        if args.detach:
            print_json(job if args.json else job["id"])
        else:
            warn(f"job {job['id']}" + (f" ({job['agent']})" if len(agents) > 1 else ""))
    for agent in {job["agent"] for job in jobs if not job["delegation"]["access_enforced"]}:
        if args.access or args.allow:
            warn(f"{agent} declares no access flags, so it runs as it is written")
    if _input_waits():
        warn(
            "what is piped to stdin does not reach the agent, since the task was given another "
            "way; to send both, pipe both: { echo TASK; COMMAND; } | wavectl delegate"
        )
    if args.detach:
        return 0
    progress = os.isatty(2) and len(jobs) == 1 if args.progress is None else args.progress
    by_job = {job["id"]: heading for job, heading in zip(jobs, headings, strict=True)}
    return int(not collect(daemon, by_job, as_json=args.json, progress=progress))


def _shared_fields(args: argparse.Namespace) -> dict[str, Any]:
    if args.agent_args[:1] not in ([], ["--"]):
        mend = "give the task with --prompt, and the agent's own arguments after `--`"
        raise WavedError("bad_request", f"unexpected argument {args.agent_args[0]!r}; {mend}")
    fields = job_fields(args) | agent_fields(args)
    if args.resume and not args.cwd:
        del fields["cwd"]
    fields |= {name: getattr(args, name) for name in _PASSED_AS_THEY_ARE}
    return fields | {"agent_args": args.agent_args[1:]}


def _prompt(args: argparse.Namespace) -> str:
    if args.prompt_file is not None:
        return read_text(args.prompt_file, "--prompt-file")
    if args.prompt is None and args.each is None and not os.isatty(0):
        return read_text("-", "--prompt-file")
    return str(args.prompt or "")


def _input_waits() -> bool:
    """It is left unread: an idle pipe would never end, and a loop may want its next line."""
    with suppress(OSError):
        if stat.S_ISFIFO(os.fstat(0).st_mode):
            poller = select.poll()
            poller.register(0, select.POLLIN)
            return any(events & select.POLLIN for _, events in poller.poll(0))
    return False


def _lines(args: argparse.Namespace) -> list[str]:
    if args.each is None:
        return []
    lines = [line.strip() for line in read_text(args.each, "--each").split("\n")]
    if not any(lines):
        raise WavedError("bad_request", f"{args.each} is empty; write one task on each line")
    return list(filter(None, lines))


def _with_line(prompt: str, line: str) -> str:
    if "{}" in prompt:
        return prompt.replace("{}", line)
    return f"{prompt.rstrip()}\n\n{line}" if prompt.strip() else line


def _heading(agent: str, line: str) -> str:
    return printable(": ".join(filter(None, (agent, line))), 100)

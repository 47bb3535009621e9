"""The options of a wave, shared by `wavectl wave` and the plugin's `/wave`."""

from __future__ import annotations

import argparse
import os

from waved.cli.agent_options import add_agent_options, agent_names, dollars
from waved.cli.driving import folder
from waved.cli.options import add_env, add_placement, duration
from waved.client import wire

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_PASSED_AS_THEY_ARE = (
    *("planner", "planner_model", "max_iterations", "completion_promise", "verify", "protect"),
    *("budget", "max_time", "max_parallel", "max_round_tasks", "max_tasks", "stall_rounds"),
    *("worktrees", "clean", "access", "allow", "model", "timeout", "retries", "shared"),
    *("on", "session", "tab", "target", "position", "size", "queue", "priority", "label", "keep"),
    "agent_args",
)


def add_folder(parser: argparse._ActionsContainer) -> None:
    parser.add_argument("--cwd", metavar="DIR", help="the wave's folder (default: this one)")


def add_wave_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("when it is done").add_argument
    add("--verify", metavar="CMD", help="shell text that must pass for the wave to complete")
    add("--protect", action="append", metavar="GLOB", help="files that must not change; repeatable")
    add("--completion-promise", metavar="TEXT", help="what the planner must say (default: DONE)")

    add = parser.add_argument_group("limits").add_argument
    add("--max-iterations", type=_count, metavar="N", help="rounds (default: 20)")
    add("--max-time", type=duration, metavar="2h", help="for the whole wave")
    add("--max-parallel", type=_count, metavar="N", help="tasks at once (default: 8)")
    add("--max-round-tasks", type=_count, metavar="N", help="tasks in a round (default: 8)")
    add("--max-tasks", type=_count, metavar="N", help="tasks in the wave (default: 100)")
    add("--stall-rounds", type=int, metavar="N", help="rounds that change nothing (3; 0: any)")

    add = parser.add_argument_group("the planner").add_argument
    add("--planner", metavar="AGENT", help="default: the first --agent")
    add("--planner-model", metavar="MODEL", help="default: --model, if it is also an --agent")
    add("--template", metavar="FILE", help="replace its prompt; see `wavectl wave template`")

    group = parser.add_argument_group(
        "tasks", "--budget is for the planner and all tasks together."
    )
    add = group.add_argument
    add(
        "--agent",
        type=agent_names,
        action="extend",
        metavar="A,B",
        help="whom the planner may choose",
    )
    add_agent_options(group)
    add("--agent-arg", action="append", dest="agent_args", metavar="ARG", help="as --agent-arg=--x")
    add("--timeout", type=duration, metavar="30m", help="for each task")
    add("--retries", type=int, metavar="N", help="for each task, before the planner hears of it")
    add("--worktrees", action="store_true", help="each in its own git worktree, applied in turn")
    add("--shared", action="store_true", help="do not take turns with other jobs in this checkout")
    add("--queue", metavar="NAME", help="default: `default`")
    add("--priority", type=int, metavar="N", help="higher starts first (default: 0)")
    add("--label", help="of the wave's jobs (default: wave-ID)")
    add("--keep", action="store_true", help="leave their panes as they are afterwards")
    add_env(group)
    add_placement(parser)
    add_folder(parser)
    parser.add_argument("--clean", action="store_true", help="first remove earlier waves' files")


def wave_fields(args: argparse.Namespace) -> dict[str, Any]:
    fields = _caller_fields(args) | {name: getattr(args, name) for name in _PASSED_AS_THEY_ARE}
    return fields | {
        "agents": args.agent,
        "template": args.template and os.path.abspath(args.template),
    }


def add_resume_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--max-iterations", type=_count, metavar="N", help="more rounds (default: as at the start)")
    add("--budget", type=dollars, metavar="USD", help="what it may spend from now on")
    add("--max-time", type=duration, metavar="2h", help="from now on (default: as at the start)")
    add("--note", metavar="TEXT", help="tell the planner something more")
    add_env(parser)


def resume_fields(args: argparse.Namespace) -> dict[str, Any]:
    limits = {"iterations": args.max_iterations, "budget": args.budget, "max_time": args.max_time}
    return _caller_fields(args) | limits | {"note": args.note}


def _caller_fields(args: argparse.Namespace) -> dict[str, Any]:
    return wire.caller_fields() | {"cwd": folder(args), "set_env": dict(args.env or ())}


def _count(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)

"""Arguments that several commands share, and the request fields that they become."""

from __future__ import annotations

import argparse
import json
import os
import sys

from waved.cli.output import STATE_STYLES
from waved.client import wire
from waved_protocol.errors import WavedError
from waved_protocol.units import parse_duration

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from waved.client.connection import Connection

_PASSED_AS_THEY_ARE = (
    *("on", "session", "tab", "target", "position", "size", "timeout", "queue", "priority"),
    *("retries", "delay", "label", "keep", "notify", "tty", "quiet_for"),
)


def duration(text: str) -> float:
    try:
        return parse_duration(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def percent(text: str) -> int:
    return int(text.removesuffix("%"))


def _assignment(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not name or not equals:
        raise argparse.ArgumentTypeError("write it as NAME=VALUE")
    return name, value


def _not_empty(text: str) -> str:
    """An unset shell variable must not pass for an option that was left out."""
    if not text:
        raise argparse.ArgumentTypeError("it is empty")
    return text


def job_numbers(text: str) -> list[int]:
    if not all(part.strip().isdecimal() for part in text.split(",")):
        raise argparse.ArgumentTypeError(f"{text!r} is not a job's number")
    return [int(part) for part in text.split(",")]


def json_argument(text: str) -> Any:
    """JSON from an argument, or from stdin for `-`."""
    try:
        data = json.loads(sys.stdin.buffer.read() if text == "-" else text)
        json.dumps(data, allow_nan=False, ensure_ascii=False).encode()
    except UnicodeError:
        raise WavedError("bad_request", "the data is not UTF-8") from None
    except RecursionError:
        raise WavedError("bad_request", "the data is nested too deeply") from None
    except ValueError as error:
        message = f"the data is not JSON ({error}); text needs quotes, as in '\"done\"'"
        raise WavedError("bad_request", message) from None
    return data


def add_json(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON")


def add_env(parser: argparse._ActionsContainer) -> None:
    parser.add_argument(
        "--env", type=_assignment, action="append", metavar="K=V", help="set a variable; repeatable"
    )


def add_key(parser: argparse._ActionsContainer, description: str) -> None:
    parser.add_argument("--key", type=_not_empty, help=description)


def add_placement(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("where it runs").add_argument
    add("--on", metavar="TERMINAL", help="default: the one you are in, else traa.sh, else `local`")
    add("--session", metavar="NAME", help="a session of that terminal")
    add("--tab", help="a tab's number, name or id, or `this`")
    add("--target", metavar="PANE", help="split this pane: TERMINAL:SESSION:PANE, or `this`")
    add("--position", choices=("right", "left", "up", "down"), help="which side of the target")
    add("--size", type=percent, metavar="PERCENT", help="the new pane's share of the target")


def add_job_options(parser: argparse.ArgumentParser) -> None:
    add_placement(parser)
    group = parser.add_argument_group("job options")
    add = group.add_argument
    add("--cwd", type=_not_empty, metavar="DIR", help="its folder (default: this one)")
    add_env(group)
    add("--timeout", type=duration, metavar="90s", help="end it after this much awake time")
    add("--queue", metavar="NAME", help="default: `default`")
    add("--priority", type=int, metavar="N", help="higher starts first (default: 0)")
    add("--after", type=job_numbers, action="extend", metavar="ID", help="once that has succeeded")
    add("--retries", type=int, metavar="N", help="try again after a failure, with backoff")
    add("--delay", type=duration, metavar="5m", help="start no sooner than this")
    add("--label", help="a name to select it by")
    add_key(group, "a repeated key returns the first job")
    add("--keep", action="store_true", help="leave its pane as it is afterwards")
    add("--notify", action="store_true", help="show a notification when it ends")
    add("--tty", action="store_true", help="give it a terminal that you can type into")
    add("--quiet-for", type=duration, metavar="15s", help="with --tty: end it on a still screen")


def job_fields(args: argparse.Namespace) -> dict[str, Any]:
    """The `JobOptions` of a request, with this process's folder, environment and a fresh key."""
    fields = wire.caller_fields()
    if args.cwd:
        fields["cwd"] = os.path.normpath(os.path.join(fields["cwd"], args.cwd))
    fields |= {name: getattr(args, name) for name in _PASSED_AS_THEY_ARE}
    return fields | {
        "set_env": dict(args.env or ()),
        "after": args.after,
        "key": args.key or wire.new_key(),
    }


def add_command(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [OPTIONS] (-- PROGRAM [ARG...] | -c 'SHELL TEXT')"
    parser.add_argument("-c", metavar="TEXT", dest="shell_text", help="run TEXT with /bin/sh")
    parser.add_argument(
        "--stdin", type=_not_empty, metavar="FILE", help="the job's input; `-` is this command's"
    )
    parser.add_argument("argv", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)
    add_job_options(parser)


def command_of(args: argparse.Namespace) -> list[str]:
    argv: list[str] = args.argv[1:] if args.argv[:1] == ["--"] else args.argv
    if (args.shell_text is None) == (not argv):
        raise WavedError("bad_request", "give either a program after `--`, or `-c 'SHELL TEXT'`")
    return argv or ["/bin/sh", "-c", args.shell_text]


def add_selection(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("jobs", type=int, nargs="*", metavar="ID", help="a job's number")
    add("--label", help="jobs with this label")
    add("--queue", metavar="NAME", help="jobs in this queue")
    states = ", ".join(STATE_STYLES)
    add("--state", choices=STATE_STYLES, action="append", metavar="STATE", help=f"one of {states}")
    add_json(parser)


def selection_fields(args: argparse.Namespace) -> dict[str, Any]:
    """Empty if nothing was selected."""
    fields = {"jobs": args.jobs, "label": args.label, "queue": args.queue, "states": args.state}
    return {name: value for name, value in fields.items() if value not in (None, [])}


def selected_jobs(
    daemon: Connection, args: argparse.Namespace, states: list[str] | None = None
) -> list[int]:
    """The jobs named; else those that match, in `states` unless `--state` says otherwise."""
    fields = selection_fields(args)
    if list(fields) == ["jobs"]:
        if len(args.jobs) > 1:
            # A wrong number is refused before any of the others is waited for or retried.
            daemon.request("list", **fields)
        return list(dict.fromkeys(args.jobs))
    return [job["id"] for job in daemon.request("list", **{"states": states, **fields})["jobs"]]

"""Pursue a goal with rounds of parallel agents until it is really done.

  wavectl wave start "Fix all type errors" --verify "mypy ." --protect 'tests/**'

A planner answers with tasks, the tasks run as jobs, and their answers go back to the planner.
`start`, `resume` and `watch` exit 0 only if the wave completed.
"""

from __future__ import annotations

import argparse
import os
import sys

import waved
from waved.cli.agent_options import read_text
from waved.cli.driving import folder
from waved.cli.options import add_json
from waved.cli.output import finding_lines, print_json, print_table, warn
from waved.cli.wave import display, options
from waved.client import wire
from waved.client.connection import Connection
from waved_protocol.errors import WavedError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from waved.cli.wave.display import Record

INTERRUPTED = 130


def configure(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(title="actions", metavar="ACTION", required=True)

    def action(
        run: Callable[[argparse.Namespace], int], chooses: bool = False
    ) -> argparse.ArgumentParser:
        name, summary = run.__name__.removeprefix("_"), (run.__doc__ or "").rstrip(".")
        sub = actions.add_parser(name, help=summary[0].lower() + summary[1:], description=summary)
        sub.set_defaults(action=run)
        if chooses:
            sub.add_argument("wave", type=int, nargs="?", help="default: this folder's latest")
            options.add_folder(sub)
        return sub

    start, resume = action(_start), action(_resume, chooses=True)
    start.usage = "%(prog)s GOAL [OPTIONS]"
    start.add_argument("goal", nargs="?", help="what to achieve")
    start.add_argument("--goal-file", metavar="FILE", help="read the goal from FILE; `-` is stdin")
    start.add_argument("--key", help="a repeated key returns the first wave")
    options.add_wave_options(start)
    options.add_resume_options(resume)
    for sub in (start, resume):
        sub.add_argument("--detach", action="store_true", help="print its number and return")
    status, watch = action(_status, chooses=True), action(_watch, chooses=True)
    cancel, diff = action(_cancel, chooses=True), action(_diff, chooses=True)
    cancel.add_argument("--clean", action="store_true", help="then do as `wave clean` does")
    diff.add_argument("--stat", action="store_true", help="only how much each file changed")
    clean, preflight, listing = action(_clean), action(_preflight), action(_list)
    options.add_folder(clean)
    options.add_wave_options(preflight)
    for sub in (start, resume, status, watch, cancel, clean, preflight, listing):
        add_json(sub)
    action(_template)
    action(_plugin)
    action(_hook).add_argument("--wait", type=float, default=0, metavar="SECONDS", help="at most")


def run(args: argparse.Namespace) -> int:
    return int(args.action(args))


def _start(args: argparse.Namespace) -> int:
    """Start a wave in this folder and follow it; Ctrl-C cancels it."""
    if (args.goal is None) == (args.goal_file is None):
        raise WavedError("bad_request", "give either a goal or --goal-file")
    goal = args.goal if args.goal_file is None else read_text(args.goal_file, "--goal-file")
    fields = {"goal": goal, "key": args.key or wire.new_key()}
    return _launch(args, "wave_start", options.wave_fields(args) | fields)


def _resume(args: argparse.Namespace) -> int:
    """Give an ended wave more rounds."""
    fields = {"wave": args.wave, "key": wire.new_key()}
    return _launch(args, "wave_resume", options.resume_fields(args) | fields)


def _launch(args: argparse.Namespace, op: str, fields: Record) -> int:
    from waved.cli.wave.follow import follow

    daemon = Connection(autostart=True)
    try:
        wave = daemon.request(op, **fields)
        if args.detach:
            if wave["warning"]:
                warn(wave["warning"])
            return _print(args, wave, str(wave["id"]))
        print(f"wave {wave['id']}", file=sys.stderr, flush=True)
        return _conclude(args, follow(daemon, wave))
    except KeyboardInterrupt:
        if not daemon.reached:
            raise
        # The key finds the wave, even if its number never arrived.
        _conclude(args, daemon.request("wave_cancel", wave=daemon.request(op, **fields)["id"]))
        return INTERRUPTED


def _status(args: argparse.Namespace) -> int:
    """Show a wave's progress, tasks and cost."""
    _print_status(args, _ask(args, "wave_show"))
    return 0


def _watch(args: argparse.Namespace) -> int:
    """Follow a wave until it ends; Ctrl-C leaves it running."""
    from waved.cli.wave.follow import follow

    return _conclude(args, follow(Connection(), _ask(args, "wave_show")))


def _cancel(args: argparse.Namespace) -> int:
    """Stop a wave and its jobs."""
    wave = _ask(args, "wave_cancel")
    text = display.headline(wave)
    if args.clean:
        wave["cleaned"] = Connection().request("wave_clean", cwd=wave["cwd"])
        text += "\n" + display.cleaned(wave["cleaned"])
    return _print(args, wave, text)


def _diff(args: argparse.Namespace) -> int:
    """Show all that changed in the repository since a wave began."""
    from waved.cli import git_diff
    from waved.worktrees import snapshot
    from waved.worktrees.git import Checkout

    wave = _ask(args, "wave_show")
    checkout = Checkout.find(wave["cwd"], os.environ, wire.caller_fields()["umask"])
    if not wave["base"] or not checkout:
        problem = f"wave {wave['id']} did not begin in a git repository, or git failed there"
        raise WavedError("unsupported", problem)
    git_diff.show(checkout.root, wave["base"], snapshot.tree(checkout), args.stat)


def _clean(args: argparse.Namespace) -> int:
    """Remove the files that waves wrote under this folder's .claude/."""
    result = Connection().request("wave_clean", cwd=folder(args))
    return _print(args, result, display.cleaned(result))


def _preflight(args: argparse.Namespace) -> int:
    """Check that a wave with these options can run here, and say how to mend what is wrong."""
    from waved.cli.wave.checks import preflight

    findings = preflight(options.wave_fields(args))
    _print(args, findings, "\n".join(finding_lines(findings)))
    return int(any(finding["level"] == "problem" for finding in findings))


def _list(args: argparse.Namespace) -> int:
    """List the latest waves of every folder."""
    waves = Connection().request("wave_list")["waves"]
    if args.json:
        print_json(waves)
    else:
        headers = ("ID", "STATE", "ITERATION", "COST", "FOLDER", "GOAL")
        print_table(headers, map(display.list_row, waves))
    return 0


def _template(args: argparse.Namespace) -> int:
    """Print the planner's prompt, as a start for your own."""
    from waved.waves.prompt import built_in_template

    sys.stdout.write(built_in_template())
    return 0


def _plugin(args: argparse.Namespace) -> int:
    """Print the folder to give to `claude plugin marketplace add`."""
    package = os.path.dirname(waved.__file__)
    installed = os.path.join(package, "marketplace")
    print(installed if os.path.isdir(installed) else os.path.dirname(package))
    return 0


def _hook(args: argparse.Namespace) -> int:
    """Answer a hook of the Claude Code plugin, which calls this itself."""
    from waved.cli.wave.hooks import answer_hook

    return answer_hook(args.wait)


def _ask(args: argparse.Namespace, op: str) -> Record:
    wave: Record = Connection().request(op, wave=args.wave, cwd=folder(args))
    return wave


def _print(args: argparse.Namespace, record: object, text: str) -> int:
    if args.json:
        print_json(record)
    else:
        print(text)
    return 0


def _print_status(args: argparse.Namespace, wave: Record) -> None:
    if sys.stdout.isatty() and not args.json:
        from rich.console import Console

        Console().print(display.styled(display.status(wave)), soft_wrap=True)
    else:
        _print(args, wave, display.plain(display.status(wave)))


def _conclude(args: argparse.Namespace, wave: Record) -> int:
    _print_status(args, wave)
    if wave["state"] not in ("completed", "cancelled"):
        print(f"`wavectl wave resume {wave['id']}` gives it more rounds", file=sys.stderr)
    return int(wave["state"] != "completed")

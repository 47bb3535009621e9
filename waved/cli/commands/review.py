"""Show a batch's answers, changed files, verification and cost together.

With nothing selected: the newest 20 delegations.
"""

from __future__ import annotations

import argparse
import os
import sys
from collections import Counter

from waved.cli.changes import file_line, summary
from waved.cli.options import add_selection, selection_fields
from waved.cli.output import STATE_STYLES, print_json, warn
from waved.client.connection import Connection
from waved_protocol.text import printable
from waved_protocol.units import format_cost, format_duration

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

    Line = tuple[str, str]
    """Text and its style."""

DEFAULT_LIMIT = 20
LISTED_FILES = 20
FULL_ANSWER_BYTES = 8 * 1024 * 1024


def configure(parser: argparse.ArgumentParser) -> None:
    add_selection(parser)
    parser.add_argument("-n", "--limit", type=int, metavar="N", help="only the newest N")
    parser.add_argument("--full", action="store_true", help="whole answers, and every file")


def run(args: argparse.Namespace) -> int:
    fields = selection_fields(args)
    batch = Connection().request(
        "review",
        limit=DEFAULT_LIMIT if args.limit is None and not fields else args.limit,
        answer_limit=FULL_ANSWER_BYTES if args.full else None,
        env=dict(os.environ),
        **fields,
    )
    if args.json:
        print_json(batch)
    elif batch["jobs"]:
        lines = [line for review in batch["jobs"] for line in _review(review, args.full)]
        _print([*lines, (_totals(batch), "bold")])
    else:
        warn("no job matches")
    if batch["more"] and args.limit is None:
        warn("older jobs are left out; --limit shows more")
    return 0


def _print(lines: list[Line]) -> None:
    if not sys.stdout.isatty():
        print("\n".join(printable(text) for text, _ in lines), flush=True)
        return
    from rich.console import Console
    from rich.text import Text

    styled = (Text(printable(text), style) for text, style in lines)
    Console(highlight=False).print(Text("\n").join(styled), soft_wrap=True)


def _quoted(text: str) -> Iterator[Line]:
    return ((f"  | {line.expandtabs()}", "") for line in text.rstrip().splitlines())


def _review(review: dict[str, Any], full: bool) -> Iterator[Line]:
    job = review["job"]
    duration = job["duration"] and format_duration(job["duration"])
    cost = None if job["cost"] is None else format_cost(job["cost"])
    facts = (f"job {job['id']}", job["state"], job["agent"], duration, cost)
    yield "  ".join(filter(None, facts)), f"bold {STATE_STYLES[job['state']]}"
    yield f"  {job['title']}", "bold"
    if why := job["reason"] or job["held"]:
        yield f"  {why}", STATE_STYLES[job["state"]]
    yield from _quoted(review["answer"])
    if review["answer_cut"]:
        yield f"  … `wavectl logs {job['id']}` has the rest", "dim"
    yield from _checks(job["delegation"] or {})
    if changed := review["problem"] or summary(job):
        yield f"  {changed}", ""
    files = review["files"] if full else review["files"][:LISTED_FILES]
    yield from ((f"    {file_line(change)}", "") for change in files)
    if hidden := len(review["files"]) - len(files):
        yield f"    … and {hidden} more", "dim"
    yield "", ""


def _checks(delegation: dict[str, Any]) -> Iterator[Line]:
    for refusal in delegation.get("refusals", ()):
        yield f"  refused {refusal['tool']} {refusal['detail']}; see {refusal['mend']}", "yellow"
    if check := delegation.get("verification"):
        verdicts = {True: ("passed", "green"), False: ("failed", "red"), None: ("not run", "dim")}
        verdict, style = verdicts[check["passed"]]
        yield f"  verification {verdict}: {check['command']}", style
        yield from _quoted(check["output"])


def _totals(batch: dict[str, Any]) -> str:
    states = Counter(review["job"]["state"] for review in batch["jobs"])
    counted = ", ".join(f"{count} {state}" for state, count in states.most_common())
    unpriced = sum(it["job"]["cost"] is None for it in batch["jobs"] if it["job"]["agent"])
    cost = "no cost reported" if batch["cost"] is None else f"cost {format_cost(batch['cost'])}"
    partial = f", and {unpriced} with none reported" if unpriced and batch["cost"] else ""
    return f"{counted}; {cost}{partial}"

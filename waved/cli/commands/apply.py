"""Bring the work of --worktree jobs into the checkout that they came from.

It is merged with your later edits and left uncommitted. A conflict changes nothing. A change that
would delete or revert content that exists only in your checkout is left out and named. Either way
the exit code is 1. --label and --queue select the worktree jobs that succeeded, unless --state
says otherwise.
"""

import argparse
import os

from waved.cli.changes import file_line, worktree_of
from waved.cli.options import add_selection, selection_fields
from waved.cli.output import print_json, warn
from waved.client import wire
from waved.client.connection import Connection
from waved_protocol.errors import WavedError
from waved_protocol.text import printable


def configure(parser: argparse.ArgumentParser) -> None:
    add_selection(parser)
    add = parser.add_argument
    add("--into", metavar="DIR", help="another checkout of the same repository")
    add("--markers", action="store_true", help="apply in spite of conflicts, and mark them")
    add("--again", action="store_true", help="apply work that was applied before")
    add("--discard-local", action="store_true", help="also changes that undo your uncommitted work")


def _selected(daemon: Connection, args: argparse.Namespace) -> list[int]:
    fields = selection_fields(args)
    if not fields:
        raise WavedError("bad_request", "name the jobs, or use --label, --state or --queue")
    if args.jobs:
        return list(dict.fromkeys(args.jobs))
    listed = daemon.request("list", **{"states": ["succeeded"], **fields})["jobs"]
    if jobs := [job["id"] for job in listed if worktree_of(job)]:
        return jobs
    raise WavedError("not_found", "no job with a worktree matches; see `wavectl review`")


def run(args: argparse.Namespace) -> int:
    daemon, caller = Connection(), wire.caller_fields()
    del caller["cwd"]
    options = {"into": args.into and os.path.abspath(args.into), "markers": args.markers}
    options |= {"again": args.again, "discard_local": args.discard_local}
    failed = False
    for job in _selected(daemon, args):
        try:
            applied = daemon.request("apply", job=job, **options, **caller)
        except WavedError as error:
            warn(error.message)
            failed = True
            continue
        unfinished = bool(applied["conflicts"] or applied["left"] or applied["withheld"])
        failed |= unfinished
        if args.json:
            print_json(applied)
            continue
        if unfinished:
            warn(applied["message"])
        else:
            print(printable(applied["message"]))
        print(
            "".join(f"  {file_line(change)}\n" for change in applied["files"]), end="", flush=True
        )
    return int(failed)

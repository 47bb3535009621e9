"""Wait for jobs to end; exit 0 only if all succeeded.

With nothing selected, covers all that are queued or running, those that this shell session
submitted and no `wait` or `run` has reported, and those that the session or a covered job queues
meanwhile. Ctrl-C only stops the waiting.
"""

import argparse
import os
import sys
import time
from collections.abc import Iterator

from waved.cli.options import add_selection, duration, selected_jobs, selection_fields
from waved.cli.output import warn
from waved.cli.records import UNENDED, mark_reported, print_jobs
from waved.client.connection import Connection
from waved_protocol.errors import WavedError

TIMED_OUT = 124


def configure(parser: argparse.ArgumentParser) -> None:
    add_selection(parser)
    parser.add_argument("--timeout", type=duration, metavar="90s", help="then exit 124")


def run(args: argparse.Namespace) -> int:
    daemon, has_selection = Connection(), bool(selection_fields(args))
    deadline = None if args.timeout is None else time.monotonic() + args.timeout
    jobs, has_unknown_result = [], False
    for number in _list_selected(daemon, args) if has_selection else _iter_scope(daemon):
        timeout = None if deadline is None else max(0, deadline - time.monotonic())
        try:
            jobs.append(daemon.request("wait", job=number, timeout=timeout, report=False))
        except WavedError as error:
            if error.code != "not_found":
                raise
            # `clean` may remove a job while this command waits for an earlier one.
            warn(error.message)
            has_unknown_result = True
    print_jobs(jobs, args.json)
    sys.stdout.flush()
    if any(job["state"] in UNENDED for job in jobs):
        return TIMED_OUT
    # Another session's own `wait` must still get the results of its jobs.
    mark_reported(daemon, [job["id"] for job in jobs], own_session=not has_selection)
    return int(has_unknown_result or any(job["state"] != "succeeded" for job in jobs))


def _list_selected(daemon: Connection, args: argparse.Namespace) -> list[int]:
    numbers = selected_jobs(daemon, args)
    if not args.jobs:
        # A job that waits for its own label or queue does not mean itself.
        numbers = [job for job in numbers if str(job) != os.environ.get("WAVED_JOB")]
    if not numbers and args.label:
        raise WavedError("not_found", f"no job matches the label {args.label!r}")
    return numbers


def _iter_scope(daemon: Connection) -> Iterator[int]:
    """Asks for more jobs once the caller has waited for those yielded so far."""
    covered: list[int] = []
    scope = daemon.request("wait_scope")
    while scope["jobs"]:
        covered += scope["jobs"]
        yield from scope["jobs"]
        scope = daemon.request("wait_scope", jobs=covered, last_id=scope["last_id"])

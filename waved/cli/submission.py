"""Turns the arguments of `run` and `submit` into a queued job."""

from __future__ import annotations

from waved.cli.options import command_of, job_fields
from waved.cli.records import mark_reported

TYPE_CHECKING = False
if TYPE_CHECKING:
    import argparse
    from typing import Any

    from waved.client.connection import Connection


def submit(
    daemon: Connection, args: argparse.Namespace, stream: bool = False, foreground: bool = False
) -> dict[str, Any]:
    fields = {"argv": command_of(args), **job_fields(args), "stdin_stream": stream}
    if stream or not args.stdin:
        return queue(daemon, "submit", fields, foreground)
    from waved.cli.stdin import as_regular_file

    with as_regular_file(args.stdin) as path:
        return queue(daemon, "submit", fields | {"stdin_file": path}, foreground)


def queue(daemon: Connection, op: str, fields: dict[str, Any], foreground: bool) -> dict[str, Any]:
    """Send a keyed request for a job. In the foreground, Ctrl-C leaves no job behind."""
    try:
        job: dict[str, Any] = daemon.request(op, **fields)
    except KeyboardInterrupt:
        if foreground and daemon.reached:
            # The key finds the job if it was accepted, and the delay keeps a new one from starting.
            fields["delay"] = 3600
            answer = daemon.request(op, **fields)
            jobs = [each["id"] for each in answer.get("jobs", [answer])]
            daemon.request("cancel_many", jobs=jobs)
            mark_reported(daemon, jobs)
        raise
    return job

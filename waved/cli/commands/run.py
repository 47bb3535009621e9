"""Run a command as a job, and return its output and exit code.

  wavectl run -- make test
  wavectl run --timeout 90s -c 'make 2>&1 | tail'

Piped or redirected input is passed on. Ctrl-C cancels the job; if this command is killed or hung
up on, the job goes on. Exit codes other than the job's own: 128+N for signal N, 124 for a timeout,
126 or 127 for a program that cannot start, 125 when waved failed.
"""

from __future__ import annotations

import argparse
import os
import time

from waved.cli.follow import Follower
from waved.cli.options import add_command
from waved.cli.output import warn
from waved.cli.records import mark_reported
from waved.cli.submission import submit
from waved.client.connection import Connection

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

FAILURE = 125
TIMED_OUT, CANCELLED = 124, 130


def configure(parser: argparse.ArgumentParser) -> None:
    add_command(parser)


def run(args: argparse.Namespace) -> int:
    stream = args.stdin == "-" or (args.stdin is None and not args.tty and _stdin_is_redirected())
    daemon, began = Connection(autostart=True), int(time.time() * 1000)
    job = submit(daemon, args, stream, foreground=True)
    # A repeated key names a job that has its input already.
    if stream and (not args.key or job["queued_at"] >= began):
        from waved.cli.stdin import stream_to

        stream_to(job["id"])
    if args.tty:
        warn(f"job {job['id']} takes input in its pane; `wavectl list` shows which")
    job = Follower(daemon, job["id"], attempt=job["attempt"] or 1).follow_or_cancel()
    mark_reported(daemon, [job["id"]])
    if job["reason"] not in (None, f"exit code {job['exit_code']}") and not _by_own_signal(job):
        warn(f"job {job['id']} {job['state'].replace('_', ' ')}: {job['reason']}")
    if stream and job["input_cut"]:
        warn(f"job {job['id']} may not have had all of its input: this command was out of reach")
        return FAILURE
    return exit_code(job)


def exit_code(job: dict[str, Any]) -> int:
    state, code = job["state"], int(job["exit_code"] or 0)
    if state == "succeeded":
        return 0
    if state == "timed_out":
        return TIMED_OUT
    if state == "cancelled":
        return code if job["signal"] else CANCELLED
    ended_by_waved = job["signal"] and not _by_own_signal(job)
    return FAILURE if state != "failed" or ended_by_waved or not code else code


def _by_own_signal(job: dict[str, Any]) -> bool:
    return bool(job["signal"] and job["reason"].startswith("ended by signal"))


def _stdin_is_redirected() -> bool:
    return not os.isatty(0) and not os.path.samestat(os.fstat(0), os.stat(os.devnull))

"""Job records for people."""

from __future__ import annotations

import time
from contextlib import suppress

from waved.cli.output import print_json, print_table
from waved_protocol.errors import WavedError
from waved_protocol.units import format_duration

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any

    from waved.client.connection import Connection

UNENDED = ["queued", "running"]
HEADERS = ("ID", "STATE", "EXIT", "TIME", "QUEUE", "LABEL", "WHERE", "COMMAND", "NOTE")


def job_row(job: dict[str, Any]) -> list[object]:
    seconds = job["duration"]
    if job["state"] == "running":
        seconds = max(0, time.time() - job["started_at"] / 1000)
    obvious = job["reason"] == f"exit code {job['exit_code']}"
    note = job["progress"] if job["state"] == "running" else None if obvious else job["reason"]
    return [
        job["id"],
        job["state"],
        job["exit_code"],
        None if seconds is None else format_duration(seconds),
        job["queue"],
        job["label"],
        job["pane"] or job["terminal"],
        job["title"],
        job["held"] or note,
    ]


def print_jobs(jobs: Sequence[dict[str, Any]], as_json: bool) -> None:
    """With `as_json`, one record a line."""
    if as_json:
        for job in jobs:
            print_json(job)
    else:
        print_table(HEADERS, map(job_row, jobs))


def mark_reported(daemon: Connection, jobs: list[int], own_session: bool = False) -> None:
    """Take jobs out of a later bare `wait`. A failure here must not change the exit code."""
    if jobs:
        with suppress(WavedError):
            daemon.request("mark_reported", jobs=jobs, own_session=own_session)

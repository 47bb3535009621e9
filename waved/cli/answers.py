"""Waits for delegations in the foreground: answers on stdout, all else on stderr."""

from __future__ import annotations

import json
import os
import threading

from waved.cli.changes import summary
from waved.cli.follow import Follower
from waved.cli.output import print_json, warn, write_bytes
from waved.cli.records import UNENDED, mark_reported
from waved.client.connection import Connection
from waved_protocol.errors import WavedError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

TAIL_LINES, TAIL_BYTES = 20, 8192
QUIET_START_SECONDS = 1.0


def collect(
    daemon: Connection, headings: dict[int, str | None], *, as_json: bool, progress: bool
) -> bool:
    """Print each job's answer as its turn comes. Whether all succeeded."""
    numbers = list(headings)
    holds = threading.Timer(QUIET_START_SECONDS, _tell_holds, [numbers])
    holds.daemon = True
    holds.start()
    succeeded = True
    try:
        for number, heading in headings.items():
            job = Follower(daemon, number, None, 2 if progress else None, attempt=1).follow()
            if as_json:
                print_json(job)
            else:
                _print_answer(daemon, job, heading)
            _explain(daemon, job, progress)
            succeeded &= job["state"] == "succeeded"
    except KeyboardInterrupt, BrokenPipeError:
        daemon.request("cancel_many", resend=True, jobs=numbers)
        mark_reported(daemon, numbers)
        raise
    mark_reported(daemon, numbers)
    return succeeded


def _tell_holds(numbers: list[int]) -> None:
    """Say why jobs wait, which may be for hours. Each reason is said once."""
    daemon, wanted, said = Connection(), set(numbers), set[str]()

    def tell(number: int, held: str | None) -> None:
        if held and number in wanted and held not in said:
            said.add(held)
            warn(f"job {number} waits: {held}")

    try:
        since = daemon.request("status")["seq"]
        for job in daemon.request("list", jobs=numbers, states=UNENDED)["jobs"]:
            tell(job["id"], job["held"])
        for lines in daemon.event_lines(since=since, types=["job_held", "job_requeued"]):
            for event in map(json.loads, lines.splitlines()):
                tell(event.get("job"), event.get("held"))
    except WavedError, OSError:
        return  # The main thread meets the same trouble, and reports it.


def _print_answer(daemon: Connection, job: dict[str, Any], heading: str | None) -> None:
    if heading is not None:
        state = "" if job["state"] == "succeeded" else f", {job['state'].replace('_', ' ')}"
        write_bytes(1, f"## {heading} (job {job['id']}{state})\n\n".encode())
    if job["stdout_bytes"]:
        Follower(daemon, job["id"], 1, None).copy()
    if heading is not None:
        write_bytes(1, b"\n")


def _explain(daemon: Connection, job: dict[str, Any], progress: bool) -> None:
    name, delegation = f"job {job['id']}", job["delegation"]
    check = delegation["verification"]
    if not progress and (job["state"] == "timed_out" or (check and check["passed"] is False)):
        _print_tail(daemon, job)
    for refusal in delegation["refusals"]:
        call = f"{refusal['tool']} {refusal['detail']}".strip()
        warn(f"{name} was refused: {call} (to allow it: {refusal['mend']})")
    if delegation["heuristic"] and job["state"] == "succeeded":
        warn(f"{name}'s answer is a heuristic: the text of its screen, once that was still")
    if changes := summary(job):
        warn(f"{name} {changes}")
    if job["state"] != "succeeded":
        warn(f"{name} {job['state'].replace('_', ' ')}: {job['reason']}")
    if job["state"] in ("timed_out", "lost") and delegation["conversation"]:
        warn(f"`wavectl retry {job['id']}` continues it; `wavectl attach {job['id']}` opens it")


def _print_tail(daemon: Connection, job: dict[str, Any]) -> None:
    state = daemon.request("watch", job=job["id"], block=False)
    stream = "stderr" if job["stderr_bytes"] else "stdout"
    if size := job[f"{stream}_bytes"]:
        with open(state[f"{stream}_path"], "rb") as file:
            tail = os.pread(file.fileno(), TAIL_BYTES, max(0, size - TAIL_BYTES))
        lines = tail.decode(errors="replace").splitlines()[-TAIL_LINES:]
        warn("\n  ".join([f"the end of job {job['id']}'s output:", *lines]))

"""Reads what a wave's ended jobs printed. Everything here blocks."""

import io
import os
from typing import BinaryIO

from waved.waves.excerpts import LONG
from waved.waves.model import Outcome
from waved_protocol.messages.jobs import Job

PLAN_BYTES = 4 * 1024 * 1024
"""Read from each end of a planner's answer, whose plan must arrive whole."""
EXCERPT_BYTES = 4 * LONG
MAX_REFUSALS = 10


def open_output(path: str) -> BinaryIO:
    """A file that does not exist is an empty stream."""
    try:
        return open(path, "rb")
    except FileNotFoundError:
        return io.BytesIO()


def read_ends(path: str, size: int) -> str:
    with open_output(path) as output:
        data = output.read(size)
        skipped = output.seek(0, os.SEEK_END) - len(data) - size
        output.seek(len(data) + max(0, skipped))
        data += b"\n[...]\n" * (skipped > 0) + output.read(size)
    # The text goes into prompts, which some agents take as an argument.
    return data.decode("utf-8-sig", "replace").replace("\0", "\N{REPLACEMENT CHARACTER}")


def outcome_of(job: Job, text: str) -> Outcome:
    return Outcome(
        state=job.state, text=text, reason=job.reason, cost=job.cost, duration=job.duration
    )


def task_outcome(job: Job, stdout: str) -> Outcome:
    """The planner also hears what the worker was not allowed to do."""
    refusals = job.delegation.refusals[:MAX_REFUSALS] if job.delegation else []
    notes = (f"\n[waved: refused {refusal.tool}: {refusal.detail}]" for refusal in refusals)
    return outcome_of(job, read_ends(stdout, EXCERPT_BYTES) + "".join(notes))


def verify_outcome(job: Job, stdout: str, stderr: str) -> Outcome:
    streams = (read_ends(path, EXCERPT_BYTES).strip() for path in (stdout, stderr))
    return outcome_of(job, "\n".join(streams))

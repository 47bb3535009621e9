"""A job's answer, which is its standard output."""

from contextlib import suppress

from waved.jobs.jobs import Jobs
from waved.jobs.model import Entry


def answer_path(jobs: Jobs, entry: Entry) -> str:
    return jobs.files.output(entry.job.id, entry.job.attempt, "stdout")


def read_answer(jobs: Jobs, entry: Entry, limit: int) -> str:
    """The first `limit` bytes, as text."""
    with suppress(FileNotFoundError), open(answer_path(jobs, entry), "rb") as file:
        return file.read(limit).decode(errors="replace")
    return ""

"""How delegation, waves and the like take part in the life of jobs."""

from typing import Any

from msgspec import Struct

from waved.jobs.model import Entry
from waved_protocol.messages.jobs import Job


class Requeue(Struct):
    """Run the job again without spending a retry."""

    held: str


class JobHooks:
    """Override what you need and append an instance to `Jobs.hooks`. Called for every job.

    Hooks run on the event loop and must not block. What they change in the entry, and what they
    write through the journal or the bus, commits together with the step that called them.
    """

    def admit(self, entry: Entry) -> None:
        """A job is about to be queued. Raise `WavedError` to refuse it; keep no state yet."""

    def hold(self, entry: Entry) -> str | None:
        """Why this otherwise ready job must wait. Asked again when a job stops running, and
        after `Jobs.reconsider`. `Jobs.active()` lists the jobs that hold a slot."""
        return None

    def dispatching(self, entry: Entry) -> None:
        """The last chance to bring `entry.plan.payload` up to date before an attempt."""

    def reported(self, entry: Entry, report: dict[str, Any]) -> None:
        """All that the driver has reported in this attempt so far. May repeat."""

    def attempt_ended(self, entry: Entry, report: dict[str, Any]) -> Requeue | None:
        """Called once per attempt that ran, lost ones too, before retries are considered."""
        return None

    def cancelling(self, entry: Entry) -> None:
        """All that came from this job is about to be cancelled. May repeat."""

    def finished(self, entry: Entry) -> None:
        """The job has its final state, and `job_finished` is about to be emitted."""

    def retrying(self, old: Entry, new: Entry) -> None:
        """`new` is a copy of `old`'s request and payload, not yet admitted."""

    def needs(self, entry: Entry, force: bool) -> str | None:
        """Why this ended job and its output must not be removed."""
        return None

    def outlasts_retention(self, entry: Entry) -> bool:
        """Whether only `clean` may remove this job."""
        return False

    async def release(self, entry: Entry, force: bool) -> str | None:
        """After `needs`, for what takes I/O to check or undo. A reason keeps the job."""
        return None

    def detail(self, entry: Entry, record: Job) -> Job:
        """The record for `show` and `wait`: return a copy if it should hold more than is stored."""
        return record

    def removed(self, entry: Entry) -> None:
        """The job is being removed; release whatever else was kept for it."""

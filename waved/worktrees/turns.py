"""Jobs that edit the same files take turns."""

import os
from collections.abc import Iterator

from waved.jobs.hooks import JobHooks
from waved.jobs.jobs import Jobs
from waved.jobs.model import Entry
from waved.worktrees.git import find_root
from waved.worktrees.lifecycle import worktree_of
from waved_protocol.text import printable

CLAIM_KEY = "edits"
"""In the payload: a checkout, or outside git a folder that ends in `/` and covers all below it."""


class Turns(JobHooks):
    def __init__(self, jobs: Jobs, worktrees_folder: str) -> None:
        self._jobs = jobs
        self._worktrees = os.path.join(worktrees_folder, "")

    def admit(self, entry: Entry) -> None:
        job, payload = entry.job, entry.plan.payload
        if worktree := worktree_of(entry):
            payload[CLAIM_KEY] = worktree.path
        elif job.delegation and job.delegation.access != "read" and not payload.get("shared"):
            payload[CLAIM_KEY] = find_root(job.cwd) or os.path.join(os.path.realpath(job.cwd), "")
        if job.parent and job.after:
            # Its parent may now be waiting for a job that is waiting for that parent.
            self._jobs.reconsider()

    def hold(self, entry: Entry) -> str | None:
        for editor in self._editors(entry):
            if not self._waits_for(editor, entry):
                folder = printable(os.path.normpath(editor.plan.payload[CLAIM_KEY]))
                return f"job {editor.job.id} is editing {folder}"
        return None

    def _editors(self, entry: Entry) -> Iterator[Entry]:
        """The jobs that are at work on this job's files, and that it takes turns with."""
        if claim := entry.plan.payload.get(CLAIM_KEY):
            for other in self._jobs.active():
                theirs = other.plan.payload.get(CLAIM_KEY)
                if theirs and self._overlap(claim, theirs) and not _cooperate(entry, other):
                    yield other

    def _overlap(self, one: str, other: str) -> bool:
        outer, inner = sorted((one, other))
        covers = outer.endswith("/") and inner.startswith(outer)
        return outer == inner or (covers and not inner.startswith(self._worktrees))

    def _waits_for(self, editor: Entry, entry: Entry) -> bool:
        """Whether `editor` may be unable to end before `entry` has run."""
        live, below = self._jobs.table.live, self._jobs.below
        pending, seen = list(below.get(editor.job.id, ())), set()
        while pending:
            job = pending.pop()
            if job == entry.job.id:
                return True
            if job not in seen and (other := live.get(job)):
                seen.add(job)
                pending += below.get(job, ())
                if other.job.state == "queued":
                    pending += other.job.after
                    pending += (blocker.job.id for blocker in self._editors(other))
        return False


def _cooperate(one: Entry, other: Entry) -> bool:
    related = one.job.id in other.plan.ancestors or other.job.id in one.plan.ancestors
    # A wave orders its own tasks, by the files that they name.
    same_wave = (one.plan.owner or "").startswith("wave:") and one.plan.owner == other.plan.owner
    return one is other or related or same_wave

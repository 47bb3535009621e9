"""A wave's folder, as the daemon reaches it: from a thread, and with no failure being fatal."""

import asyncio
import hashlib
import io
import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress

from waved.waves import files, survey
from waved.waves.model import Outcome
from waved.waves.outcomes import open_output, task_outcome
from waved.waves.table import WaveTable
from waved.worktrees import snapshot
from waved.worktrees.git import Checkout, GitError, find_root
from waved.worktrees.threads import off_loop
from waved_protocol.messages.jobs import Job
from waved_protocol.messages.waves import CleanedFiles, Wave


class Folder:
    def __init__(self, path: str, env: Mapping[str, str], umask: int, table: WaveTable) -> None:
        self.path = path
        self.problem: str | None = None
        """The latest thing that went wrong, for the wave's `warning`."""
        self.env = env
        self._umask = umask
        self._table = table
        self._checkout: Checkout | None = None
        self._looked_in: str | None = None
        self._hidden = False
        self._shown = ""
        self._taken: set[str] | None = None
        # One name for each folder, so that only its latest wave keeps a snapshot alive.
        self._ref = f"refs/waved/wave-{hashlib.sha256(os.fsencode(path)).hexdigest()[:12]}"

    def _find_checkout(self) -> Checkout | None:
        """Asked every time, since a task may create the repository."""
        root = find_root(self.path)
        if root != self._looked_in:
            self._checkout = self._try(
                "git", survey.find_checkout, self.path, self.env, self._umask
            )
            self._looked_in, self._hidden = root, False
        return self._checkout

    def _hide_from_git(self) -> None:
        if (checkout := self._find_checkout()) and not self._hidden:
            self._try("hiding its files from git", survey.hide_from_git, checkout)
            self._hidden = True

    def _try[T](self, what: str, function: Callable[..., T], *arguments: object) -> T | None:
        try:
            return function(*arguments)
        except (OSError, GitError) as error:
            cause = files.explain(error) if isinstance(error, OSError) else error.message
            self.problem = f"the wave goes on without {what}: {cause}"
            return None

    async def is_in_git(self) -> bool:
        return await off_loop(self._find_checkout) is not None

    async def pin(self) -> str | None:
        """A commit of the files as they are now, which git's housekeeping will keep."""

        def take(checkout: Checkout) -> str:
            self._hide_from_git()
            commit = snapshot.commit(checkout)
            checkout.update_refs({self._ref: commit})
            return commit

        checkout = await off_loop(self._find_checkout)
        return await off_loop(lambda: self._try("git", take, checkout)) if checkout else None

    async def fingerprint(self) -> str:
        def take() -> str | None:
            self._hide_from_git()
            what = "noticing stalls"
            return self._try(what, survey.fingerprint, self.path, self._find_checkout())

        # What cannot be compared is not held against the wave.
        return await off_loop(take) or os.urandom(8).hex()

    async def protected(self, patterns: Sequence[str], known: Sequence[str] = ()) -> dict[str, str]:
        """Raises `GitError`."""
        return await off_loop(
            lambda: survey.protected(self.path, self._find_checkout(), patterns, known)
        )

    async def show(self, wave: Wave) -> None:
        text = files.state_text(wave)

        def write() -> None:
            self._hide_from_git()
            self._try("its state file", files.write_state, self.path, text)

        if text != self._shown:
            self._shown = text
            await asyncio.to_thread(write)

    async def collect(self, task: str, job: Job, stdout: str) -> Outcome:
        """Read a task's answer and write its file. Record the task's end in this same turn."""
        if self._taken is None:
            self._taken = set(self._table.written(self.path))
        taken = self._taken

        def write() -> tuple[str, str]:
            with open_output(stdout) as answer:
                if job.state != "succeeded" and not job.stdout_bytes:
                    reason = f"No answer. Job {job.id} {job.state}: {job.reason}\n"
                    answer = io.BytesIO(reason.encode(errors="replace"))
                return files.write_answer(self.path, task, answer, taken)

        outcome, written = await asyncio.to_thread(
            lambda: (task_outcome(job, stdout), self._try("its answer files", write))
        )
        if written:
            outcome.output = written[0]
            taken.add(outcome.output)
            self._table.note_written(self.path, *written)
        return outcome

    async def clean(self) -> CleanedFiles:
        written = self._table.written(self.path)

        def remove() -> CleanedFiles:
            if checkout := Checkout.find(self.path, self.env):
                with suppress(GitError):
                    checkout.update_refs({self._ref: None})
            return files.clean(self.path, written)

        result = await off_loop(remove)
        # Behind a link, or a folder that cannot be read, the files may yet come within reach.
        if files.OUTPUTS not in result.kept:
            self._table.forget_written(self.path)
            self._taken = set()
        return result

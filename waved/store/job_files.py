"""Where a job's input and output are: `jobs/THOUSANDS/ID.stdin`, `ID.ATTEMPT.stdout` and so on."""

import os
from collections.abc import Callable, Iterable
from contextlib import suppress
from itertools import groupby
from pathlib import Path

JOBS_PER_FOLDER = 1000


class JobFiles:
    def __init__(self, root: Path) -> None:
        root.mkdir(exist_ok=True)
        self._root = str(root)
        self._prepared = -1

    def prepare(self, job: int) -> None:
        """Make the folder for a job's files, also if the user has removed it."""
        if not os.access(self._folder(job), os.F_OK):
            with suppress(FileExistsError):
                os.mkdir(self._root)
            os.mkdir(self._folder(job))
        self._prepared = max(self._prepared, job // JOBS_PER_FOLDER)

    def stem(self, job: int, attempt: int) -> str:
        return f"{self._folder(job)}/{job}.{attempt}"

    def output(self, job: int, attempt: int, stream: str) -> str:
        """A file that does not exist is an empty stream."""
        return f"{self.stem(job, attempt)}.{stream}"

    def stdin(self, job: int) -> str:
        return f"{self._folder(job)}/{job}.stdin"

    def get_variables_path(self, job: int) -> str:
        """The file of the variables that were set by option, which `retry` sets again."""
        return f"{self._folder(job)}/{job}.env"

    def highest_id(self) -> int:
        """The newest job with a file, whose number must not be used again."""
        return max((job for job, _ in self._newest()), default=0)

    def remove_stray_inputs(self, is_stored: Callable[[int], bool]) -> None:
        """Input is written before its job commits, so a daemon killed in between leaves it."""
        for job, path in self._newest():
            if path in (self.stdin(job), self.get_variables_path(job)) and not is_stored(job):
                os.unlink(path)

    def remove(self, jobs: Iterable[int]) -> None:
        for number, group in groupby(sorted(jobs), lambda job: job // JOBS_PER_FOLDER):
            doomed = set(group)
            for job, path in self._listing(number * JOBS_PER_FOLDER):
                if job in doomed:
                    os.unlink(path)

    def prune(self, removed: Iterable[int], in_use: Iterable[int]) -> None:
        """Remove the folders that are empty now. A job in use may have no file yet."""
        spared = {job // JOBS_PER_FOLDER for job in in_use} | {self._prepared}
        for number in {job // JOBS_PER_FOLDER for job in removed} - spared:
            with suppress(OSError):
                os.rmdir(self._folder(number * JOBS_PER_FOLDER))

    def _folder(self, job: int) -> str:
        return f"{self._root}/{job // JOBS_PER_FOLDER}"

    def _newest(self) -> list[tuple[int, str]]:
        """Two folders, since one batch of jobs can span them."""
        folders = sorted(int(name) for name in os.listdir(self._root) if name.isdigit())
        return [each for number in folders[-2:] for each in self._listing(number * JOBS_PER_FOLDER)]

    def _listing(self, job: int) -> list[tuple[int, str]]:
        try:
            entries = list(os.scandir(self._folder(job)))
        except FileNotFoundError:
            return []
        owners = ((entry.name.partition(".")[0], entry.path) for entry in entries)
        return [(int(owner), path) for owner, path in owners if owner.isdigit()]

"""The `[worktrees]` table of the configuration."""

import os
from pathlib import PurePath

from waved.core.settings import Section


class WorktreeSettings(Section, frozen=True):
    setup: str | None = None
    setup_in: dict[str, str] = {}

    def __post_init__(self) -> None:
        for folder in self.setup_in:
            if not os.path.isabs(os.path.expanduser(folder)):
                raise ValueError(f"the folder {folder!r} in `setup_in` must start with / or ~")

    def setup_for(self, checkout: str) -> str | None:
        commands = {
            PurePath(os.path.realpath(os.path.expanduser(folder))): command
            for folder, command in self.setup_in.items()
        }
        nearest_first = (PurePath(checkout), *PurePath(checkout).parents)
        return next((commands[it] for it in nearest_first if it in commands), self.setup)

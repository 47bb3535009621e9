"""What is settled about a worktree job at submission."""

import os
from collections.abc import Mapping

from waved.worktrees import snapshot
from waved.worktrees.git import Checkout, find_root
from waved.worktrees.merge import require_merge_support
from waved.worktrees.threads import off_loop
from waved_protocol.errors import WavedError


def source_of(cwd: str) -> str:
    """The checkout that a worktree for a job in `cwd` is taken from."""
    if root := find_root(cwd):
        return root
    raise WavedError(
        "bad_request",
        f"--worktree needs a git repository, and {cwd} is not in one; "
        "run `git init` there, or leave --worktree out",
    )


async def seed(cwd: str, env: Mapping[str, str], umask: int, *, waits: bool) -> dict[str, str]:
    """The payload's `worktree` for the jobs of one request.

    They start from the files as the caller saw them, however long they are queued. A job that
    `waits` for others is meant to see what those did, so it takes its snapshot when it starts.
    """

    def take() -> dict[str, str]:
        source = Checkout(source_of(cwd), env, umask)
        require_merge_support(source)
        # With "./", a name that starts with a colon is no pathspec magic.
        subfolder = f"./{os.path.relpath(os.path.realpath(cwd), source.root)}"
        if subfolder != "./." and source.run("check-ignore", subfolder, accept=(0, 1, 128)):
            raise WavedError(
                "bad_request",
                f"git ignores {cwd}, so a worktree would neither have its files nor keep changes "
                "to them; run `git init` there, or leave --worktree out",
            )
        return {} if waits else {"snapshot": snapshot.commit(source)}

    return await off_loop(take)

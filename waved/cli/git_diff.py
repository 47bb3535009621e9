"""Hands the terminal to `git diff`."""

import os
import sys

from waved_protocol.errors import WavedError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import NoReturn

# Whatever the user's settings say, what goes into a pipe is a patch that `git apply` takes.
_PATCH = ("--binary", "--no-color", "--no-ext-diff", "--no-textconv", "--no-relative", "-U3")
_PREFIXES = ("--src-prefix=a/", "--dst-prefix=b/")


def show(
    folder: str,
    old: str,
    new: str,
    stat: bool = False,
    paths: Sequence[str] = (),
    git_dir: str = ".git",
) -> NoReturn:
    """Become `git diff`: with the user's pager and colours on a terminal, else a plain patch."""
    import signal

    options = ["--stat"] if stat else [] if sys.stdout.isatty() else [*_PATCH, *_PREFIXES]
    git = ["git", "-C", folder, f"--git-dir={git_dir}"]
    sys.stdout.flush()
    # Python ignores SIGPIPE, and git would inherit that and complain about `| head`.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    try:
        os.execvp("git", [*git, "diff", *options, old, new, "--", *paths])
    except OSError as error:
        raise WavedError("git_failed", f"cannot run git: {error.strerror}") from None

"""What runs in the foreground of a pane, for signals and for when no shell marks tell."""

import os
import signal
from itertools import pairwise
from pathlib import Path

import psutil

from waved.terminals.base import PaneAddress
from waved_protocol.errors import WavedError

_SHELLS = {"ash", "bash", "csh", "dash", "elvish", "fish", "ksh", "mksh", "nu", "sh", "tcsh", "zsh"}
_TAKE_A_FILE = {"--rcfile", "--init-file"}


def foreground_group(pane_pid: int) -> int | None:
    """The process group that gets the pane's keys; `None` on a system without /proc."""
    try:
        status = Path(f"/proc/{pane_pid}/stat").read_bytes()
    except OSError:
        return None
    group = int(status.rpartition(b")")[2].split()[5])
    return group if group > 0 else None


def signal_group(pane: PaneAddress, group: int, name: str) -> None:
    try:
        os.killpg(group, signal.Signals[f"SIG{name}"])
    except PermissionError:
        raise WavedError("denied", f"the program in {pane} is another user's") from None
    except ProcessLookupError:
        raise WavedError("not_found", f"the program in {pane} has just ended") from None


def at_prompt(pane_pid: int) -> bool:
    """Whether an interactive shell has the terminal, sleeps, and waits for no child. Blocks."""
    if (group := foreground_group(pane_pid)) is None:
        return False
    try:
        leader = psutil.Process(group)
        return (
            _is_interactive_shell(leader.cmdline())
            and leader.status() == psutil.STATUS_SLEEPING
            and not any(os.getpgid(child.pid) == group for child in leader.children())
        )
    except psutil.Error, OSError:
        return False


def _is_interactive_shell(argv: list[str]) -> bool:
    return (
        bool(argv)
        and os.path.basename(argv[0]).removeprefix("-") in _SHELLS
        and all(word.startswith("-") or before in _TAKE_A_FILE for before, word in pairwise(argv))
    )

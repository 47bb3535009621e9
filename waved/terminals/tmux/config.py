"""Settings for a tmux server, and what a caller's environment says about one."""

import functools
import os
import shutil
from collections.abc import Mapping
from typing import NamedTuple

from waved.terminals.base import TerminalConfig
from waved_protocol.errors import WavedError


class TmuxConfig(TerminalConfig, tag="tmux", frozen=True):
    socket: str | None = None
    """A path as for `tmux -S`, or a bare name as for `tmux -L`."""
    sessions: tuple[str, ...] = ()
    binary: str = "tmux"

    def __post_init__(self) -> None:
        path = os.path.expanduser(self.socket or "")
        if self.socket == "" or ("/" in path and not os.path.isabs(path)):
            raise ValueError("socket must be an absolute path, or a name as for `tmux -L`")

    def socket_path(self) -> str:
        folder = os.path.join(os.environ.get("TMUX_TMPDIR") or "/tmp", f"tmux-{os.getuid()}")
        return os.path.realpath(os.path.join(folder, os.path.expanduser(self.socket or "default")))

    def program(self) -> str:
        if found := shutil.which(os.path.expanduser(self.binary)):
            return found
        raise WavedError("unavailable", f"the daemon finds no program {self.binary!r}")


class Seat(NamedTuple):
    """Where tmux told a process that it runs."""

    socket: str
    server_pid: int
    session_id: str
    pane: int | None

    @staticmethod
    def of(env: Mapping[str, str]) -> Seat | None:
        return _seat(env.get("TMUX", ""), env.get("TMUX_PANE", ""))


@functools.lru_cache(maxsize=64)
def _seat(server: str, pane: str) -> Seat | None:
    try:
        socket, pid, session = server.rsplit(",", 2)
        pane_id = int(pane[1:]) if pane else None
        seat = Seat(os.path.realpath(socket), int(pid), f"${session}", pane_id)
    except ValueError:
        return None
    return seat if os.path.isabs(socket) else None

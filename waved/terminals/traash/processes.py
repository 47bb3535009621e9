"""The processes of a mux on this machine. Each of its children is the shell of one pane.

The protocol names no process. To learn which pane a child belongs to, waved writes a mark that
terminals ignore to that child's terminal, and sees which pane's output it turns up in.
"""

import contextlib
import os
import secrets
from collections.abc import Iterable
from typing import NamedTuple

NAMING_OSC = 7770
_PTY_MAJOR = 136


class Process(NamedTuple):
    pid: int
    parent: int
    session: int
    terminal: int
    foreground_group: int


def process(pid: int) -> Process | None:
    """`None` if it has exited. psutil does not give the foreground group."""
    try:
        with open(f"/proc/{pid}/stat", "rb") as file:
            state, parent, _, *rest = file.read().rpartition(b")")[2].split()
    except OSError, ValueError:
        return None
    return None if state == b"Z" else Process(pid, int(parent), *map(int, rest[:3]))


class Shells:
    """`server` is `None` for a mux whose processes cannot be seen; it then seems to have none."""

    def __init__(self, server: int | None) -> None:
        self._server = server
        self._tokens: dict[bytes, int] = {}

    @property
    def visible(self) -> bool:
        return self._server is not None

    def all(self) -> set[int]:
        try:
            with open(f"/proc/{self._server}/task/{self._server}/children", "rb") as file:
                return set(map(int, file.read().split()))
        except OSError:
            return set()

    def get(self, pid: int | None) -> Process | None:
        found = process(pid) if pid else None
        return found if found and found.parent == self._server and found.session == pid else None

    def above(self, pid: int | None) -> int | None:
        """The pane's shell that `pid` descends from."""
        while self.visible and pid and (found := process(pid)):
            if found.parent == self._server:
                return pid
            pid = found.parent
        return None

    def ask_names(self, pids: Iterable[int]) -> None:
        for shell in filter(None, map(self.get, pids)):
            if os.major(shell.terminal) != _PTY_MAJOR:
                continue
            token = secrets.token_hex(8).encode()
            self._tokens[token] = shell.pid
            with contextlib.suppress(OSError):
                path = f"/dev/pts/{os.minor(shell.terminal)}"
                terminal = os.open(path, os.O_WRONLY | os.O_NOCTTY | os.O_NONBLOCK)
                try:
                    os.write(terminal, b"\x1b]%d;%s\x07" % (NAMING_OSC, token))
                finally:
                    os.close(terminal)

    def pid_of(self, token: bytes) -> int | None:
        return self._tokens.get(token)

    def forget_questions(self) -> None:
        self._tokens.clear()

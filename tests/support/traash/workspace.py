"""The double's sessions, windows and panes, each pane a shell on a real PTY."""

import contextlib
import fcntl
import itertools
import os
import pty
import signal
import struct
import termios

from tests.support.traash.screen import COLS, HISTORY, ROWS, Screen


def _text(value):
    data = value.encode(errors="surrogateescape")
    return struct.pack("<H", len(data)) + data


def _cells(line):
    blank = struct.pack("<IIIHBx", 32, 7, 0, 0, 1)
    used = b"".join(struct.pack("<IIIHBx", ord(char), 7, 0, 0, 1) for char in line)
    return used + blank * (COLS - len(line))


class Pane:
    def __init__(self, pane_id):
        self.id = pane_id
        self.screen = Screen()
        self.title, self.cwd = f"pane-{pane_id}", ""
        self.hooked = False
        self.pid, self.master = pty.fork()
        if self.pid == 0:
            fcntl.ioctl(0, termios.TIOCSWINSZ, struct.pack("4H", ROWS, COLS, 0, 0))
            shell = os.environ.get("SHELL", "/bin/sh")
            extra = {"TERM": "xterm-256color", "TRAASH_SHELL_INTEGRATION": "1"}
            os.execve(shell, [shell], os.environ | extra)
        os.set_blocking(self.master, False)

    def read(self):
        try:
            return os.read(self.master, 4096)
        except OSError:
            return b""

    def type(self, data):
        with contextlib.suppress(OSError):
            os.write(self.master, data)

    def exited(self):
        if os.waitpid(self.pid, os.WNOHANG)[0]:
            os.close(self.master)
            return True
        return False

    def hang_up(self):
        os.close(self.master)
        os.kill(self.pid, signal.SIGHUP)

    def snapshot(self):
        screen = self.screen
        old = len(screen.history)
        return b"".join(
            [
                struct.pack("<i4f", self.id, 0, 0, 1, 1),
                _text(self.title),
                struct.pack("<8I", COLS, ROWS, screen.x, screen.y, old, COLS, HISTORY, 0),
                _text(self.title),
                _text(self.cwd),
                *map(_cells, screen.rows + screen.history),
                bytes(ROWS + old),
            ]
        )


class Window:
    def __init__(self, window_id, pane):
        self.id = window_id
        self.panes = [pane]
        self.active = pane


class Session:
    def __init__(self, name, passwords=None):
        self.name = name
        self.passwords = passwords
        self._pane_ids = itertools.count(1)
        self.windows = []
        self.act(9, 0)

    @property
    def panes(self):
        return [pane for window in self.windows for pane in window.panes]

    def act(self, action, number):
        if action == 9:
            free = next(n for n in itertools.count(1) if all(w.id != n for w in self.windows))
            self.active = Window(free, Pane(next(self._pane_ids)))
            self.windows = sorted([*self.windows, self.active], key=lambda window: window.id)
            return
        window = self.active
        after = window.panes.index(window.active) + 1
        if action in (1, 2):
            window.panes.insert(after, Pane(next(self._pane_ids)))
        if action in (1, 2, 3):
            window.active = window.panes[after % len(window.panes)]
        elif action in (10, 11):
            index = self.windows.index(window) + (1 if action == 10 else -1)
            self.active = self.windows[index % len(self.windows)]
        elif action == 12:
            self.active = next((w for w in self.windows if w.id == number), window)

    def close_exited(self):
        for window in list(self.windows):
            window.panes = [pane for pane in window.panes if not pane.exited()]
            if not window.panes:
                self.windows.remove(window)
            elif window.active not in window.panes:
                window.active = window.panes[0]
        if self.windows and self.active not in self.windows:
            self.active = self.windows[-1]

    def snapshot(self):
        parts = [b"1NST", _text(self.name), struct.pack("<II", 1, len(self.windows))]
        for window in self.windows:
            position = window.panes.index(window.active) + 1
            parts += [struct.pack("<I", window.id), _text(str(window.id))]
            parts += [struct.pack("<II", position, len(window.panes))]
            parts += [pane.snapshot() for pane in window.panes]
        return b"".join(parts)

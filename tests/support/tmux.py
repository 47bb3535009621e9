"""A real tmux server on a private socket. `TMUX_BIN` chooses another build than the one on PATH."""

import contextlib
import fcntl
import os
import pty
import select
import struct
import subprocess
import termios

import psutil

from tests.support.programs import needs
from tests.support.waiting import alive, until


class PrivateTmux:
    def __init__(self, folder, env):
        self.program = needs(os.environ.get("TMUX_BIN", "tmux"))
        self.socket = str(folder / "tmux.sock")
        self.env = env
        self.argv = [self.program, "-S", self.socket, "-f", os.devnull, "-u"]
        self._people = []

    def run(self, *words):
        return subprocess.run(
            [*self.argv, *words], env=self.env, cwd=self.env["HOME"], capture_output=True, text=True
        )

    def __call__(self, *words):
        done = self.run(*words)
        assert done.returncode == 0, done.stderr
        return done.stdout.removesuffix("\n")

    def new_session(self, name, *command):
        self("new-session", "-d", "-s", name, "-x", "160", "-y", "40", *command)

    def show(self, target, variables):
        return self("display-message", "-p", "-t", target, variables)

    def inside(self, pane="%0"):
        """What tmux tells a process in that pane."""
        seat = self.show(pane, "#{socket_path},#{pid},#{session_id}").replace(",$", ",")
        return {"TMUX": seat, "TMUX_PANE": pane}

    def config(self, name="tmux"):
        return (
            f'[terminals.{name}]\nkind = "tmux"\n'
            f'socket = "{self.socket}"\nbinary = "{self.program}"\n'
        )

    def attach(self, session):
        self._people.append(Person(self, session))
        return self._people[-1]

    def kill_server(self):
        """End the server and all that runs in it, and wait until they are gone."""
        if pid := self.run("display-message", "-p", "#{pid}").stdout.strip():
            processes = [server := psutil.Process(int(pid)), *server.children(recursive=True)]
            for process in processes:
                with contextlib.suppress(psutil.NoSuchProcess):
                    process.kill()
            until(lambda: not alive(server.pid), "tmux to end")

    def close(self):
        for person in self._people:
            person.leave()
        self.kill_server()


class Person:
    """An ordinary client, on a terminal of 120 by 30."""

    def __init__(self, tmux, session):
        self._terminal, theirs = pty.openpty()
        fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("HHHH", 30, 120, 0, 0))
        self._process = subprocess.Popen(
            [*tmux.argv, "attach-session", "-t", session],
            env=tmux.env,
            stdin=theirs,
            stdout=theirs,
            stderr=theirs,
        )
        os.close(theirs)
        self._seen = b""

    def seen(self):
        """All that has been drawn so far."""
        while select.select([self._terminal], [], [], 0)[0]:
            self._seen += os.read(self._terminal, 65536)
        return self._seen.decode(errors="replace")

    def leave(self):
        if self._process.returncode is None:
            self._process.kill()
            self._process.wait()
            os.close(self._terminal)

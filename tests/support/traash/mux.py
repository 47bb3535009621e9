"""Starts a server in temporary folders, and acts in it as its user would."""

import contextlib
import os
import select
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from tests.support.waiting import PATIENCE
from waved_protocol.traash import frames
from waved_protocol.traash.frames import Kind
from waved_protocol.traash.payloads import decode_listing, decode_state
from waved_protocol.traash.reader import Cut, FrameReader

REAL = os.environ.get("TRAASH_BIN")
real_only = pytest.mark.skipif(not REAL, reason="needs TRAASH_BIN")
WRITE_PASSWORD, READ_PASSWORD = "let me write", "let me read"

_ROOT = Path(__file__).parents[3]
_DOUBLE = (
    f"import sys; sys.path.insert(0, {str(_ROOT)!r}); import {__package__}.double as d; d.main()"
)


class User:
    """Another client. It stays open as long as the server runs, so as not to kill it."""

    def __init__(self, path):
        self.sock = socket.socket(socket.AF_UNIX)
        self.sock.connect(str(path))
        self._reader = FrameReader()

    def ask(self, request, kind, repeat=b""):
        """The payload of the next frame of that kind, sending `repeat` while none comes."""
        while select.select([self.sock], [], [], 0)[0]:
            self._receive()
        self.sock.sendall(request)
        started = sent = time.monotonic()
        while time.monotonic() < started + PATIENCE:
            if time.monotonic() > sent + 0.2:
                sent = time.monotonic()
                self.sock.sendall(repeat)
            if not select.select([self.sock], [], [], 0.05)[0]:
                continue
            for item in self._receive():
                if not isinstance(item, Cut) and item.kind == kind:
                    return item.payload
        raise TimeoutError(f"no {kind!r} from the server")

    def _receive(self):
        data = self.sock.recv(1 << 20)
        assert data, "the server hung up"
        return self._reader.feed(data)

    def do(self, request):
        """Returns the sessions once the server has read the request."""
        return decode_listing(self.ask(request + frames.LIST, Kind.SESSION_LIST, frames.LIST))

    def type(self, text, pane=1):
        self.do(frames.keyboard_input(pane, os.fsencode(text)))

    def act(self, action, number=None):
        self.do(frames.action(action, number))

    def hears_event(self, text, pane):
        return self.ask(frames.SUBSCRIBE + frames.keyboard_input(pane, text.encode()), Kind.EVENT)

    def state(self):
        return decode_state(self.ask(frames.get_state(), Kind.STATE, frames.get_state()))

    def screen(self, pane=1):
        return next((view.text for view in self.state().panes if view.id == pane), "")

    def see(self, text, pane=1, times=1):
        deadline = time.monotonic() + PATIENCE
        while (screen := self.screen(pane)).count(text) < times:
            assert time.monotonic() < deadline, f"{text!r} never showed in:\n{screen}"


class PrivateMux:
    """`env` is the server's whole environment, with HOME and XDG_RUNTIME_DIR in it."""

    def __init__(self, env):
        self.env = env
        self.path = Path(env["XDG_RUNTIME_DIR"], "traash", "mux.sock")
        self.log = Path(env["XDG_RUNTIME_DIR"], "traash.log")
        self.process = None
        self.port = None
        self._users = {}
        self._others = []
        self._strays = []

    def start(self, tcp=False, encrypted=None, program=None):
        program = program or REAL
        argv = [program] if program else [sys.executable, "-S", "-c", _DOUBLE]
        argv.append("--server")
        if tcp:
            with socket.create_server(("127.0.0.1", 0)) as probe:
                self.port = self.port or probe.getsockname()[1]
            argv += ["--bind", f"127.0.0.1:{self.port}"]
        if encrypted:
            argv += ["--create", encrypted, "--encrypt"]
        keyboard, terminal = os.openpty()
        os.write(keyboard, (f"{WRITE_PASSWORD}\n" * 2 + f"{READ_PASSWORD}\n" * 2).encode())
        self.path.unlink(missing_ok=True)
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                argv,
                env=self.env,
                cwd=self.env["HOME"],
                stdin=terminal,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        deadline = time.monotonic() + PATIENCE
        while None not in self._users:
            assert self.alive and time.monotonic() < deadline, self.log.read_text()
            try:
                self._users[None] = User(self.path)
            except OSError:
                time.sleep(0.005)
        self.sessions()
        os.close(keyboard)
        os.close(terminal)
        return self

    @property
    def alive(self):
        return self.process.poll() is None

    def client(self):
        self._others.append(User(self.path))
        return self._others[-1]

    def sessions(self):
        return self._users[None].do(b"").names

    def create(self, name):
        self._users[None].do(frames.create(name))
        self._others += [self._users.pop(name)] if name in self._users else []

    def user(self, session="default", password=""):
        if session not in self._users:
            self._users[session] = User(self.path)
            self._users[session].ask(frames.auth(session, password.encode()), Kind.AUTH_OK)
        return self._users[session]

    @contextlib.contextmanager
    def frozen(self):
        self.process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self.process.send_signal(signal.SIGCONT)

    def kill(self):
        """End the server alone. What its shells started with nohup lives until `close`."""
        if self.process and self.alive:
            self._strays += psutil.Process(self.process.pid).children(recursive=True)
            self.process.kill()
            self.process.wait()
        for user in (*self._users.values(), *self._others):
            user.sock.close()
        self._users, self._others = {}, []

    def close(self):
        self.kill()
        for process in self._strays:
            with contextlib.suppress(psutil.Error):
                process.kill()
        self._strays = []

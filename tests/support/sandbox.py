"""A private waved: temporary XDG folders, a real daemon, and ways to talk to it."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import psutil

from tests.support.waiting import PATIENCE, alive, until
from waved.client import Client
from waved.client.dial import try_to_connect

BIN = Path(sys.executable).parent


class Sandbox:
    """Use as a context manager. `prefix` goes before the daemon's command, as for `nsenter`."""

    def __init__(self, env=None, prefix=(), bin_dir=BIN):
        # Not under pytest's tmp_path, whose names are too long for a socket.
        self.root = Path(tempfile.mkdtemp(prefix="wv-")).resolve()
        self.home, self.runtime, self.work = (self.root / name for name in ("home", "run", "work"))
        for folder in (self.home, self.runtime, self.work):
            folder.mkdir(mode=0o700)
        self.state = self.root / "state" / "waved"
        self.config_file = self.root / "config" / "waved" / "config.toml"
        self.socket = str(self.runtime / "waved" / "waved.sock")
        self.log_file = self.root / "daemon.log"
        self.bin = Path(bin_dir)
        self.prefix = list(prefix)
        self.env = {
            "PATH": f"{self.bin}:{os.environ['PATH']}",
            "HOME": str(self.home),
            "LANG": "C.UTF-8",
            "SHELL": "/bin/sh",
            **(env or {}),
            "XDG_RUNTIME_DIR": str(self.runtime),
            "XDG_STATE_HOME": str(self.state.parent),
            "XDG_CONFIG_HOME": str(self.config_file.parent.parent),
            "XDG_DATA_HOME": str(self.root / "data"),
            "TMUX_TMPDIR": str(self.runtime),
            "WAVED_AUTOSTART": "0",
        }
        self.daemon = None
        self.client = Client(self.socket)
        self._children = []

    def __enter__(self):
        return self

    def __exit__(self, kind, *_):
        self.close(check_log=kind is None)

    def configure(self, toml):
        self.config_file.parent.mkdir(parents=True, exist_ok=True)
        self.config_file.write_text(toml)

    def start(self, config=None, env=None, **popen):
        """Start the daemon, and return once it answers."""
        if config is not None:
            self.configure(config)
        with self.log_file.open("ab") as log:
            self.daemon = self.spawn(
                [*self.prefix, self.bin / "waved"], env, **{"stdout": log, "stderr": log, **popen}
            )

        def listening():
            assert self.daemon.poll() is None, self.log
            return try_to_connect(self.socket)

        until(listening, "the daemon").close()
        self.client.close()
        self.client = Client(self.socket)
        self.client.status()
        return self

    def stop(self, number=signal.SIGTERM):
        self.daemon.send_signal(number)
        return self.daemon.wait(PATIENCE)

    def kill(self):
        self.stop(signal.SIGKILL)

    def restart(self):
        """As after `kill -9`."""
        self.kill()
        self.start()

    @property
    def log(self):
        return self.log_file.read_text(errors="replace") if self.log_file.exists() else ""

    def spawn(self, argv, env=None, **popen):
        """Start any program in the sandbox's environment. It is ended with the sandbox."""
        options = {"stdin": subprocess.DEVNULL, "cwd": self.work, "start_new_session": True}
        process = subprocess.Popen(
            [str(part) for part in argv], env=self.env | (env or {}), **options | popen
        )
        self._children.append(process)
        return process

    def start_wavectl(self, *args, env=None, **popen):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return self.spawn([self.bin / "wavectl", *args], env, **pipes | popen)

    def wavectl(self, *args, env=None, input=None, check=None, text=True, **popen):
        """Run it to its end. `check` is the exit code to insist on."""
        if input is not None:
            popen["stdin"] = subprocess.PIPE
        process = self.start_wavectl(*args, env=env, **popen)
        streams = process.communicate(input.encode() if isinstance(input, str) else input, PATIENCE)
        if text:
            streams = [(stream and stream.decode()) or "" for stream in streams]
        result = subprocess.CompletedProcess(args, process.returncode, *streams)
        assert check in (None, result.returncode), f"{result}\n{self.log}"
        return result

    def json(self, *args, **options):
        return json.loads(self.wavectl(*args, check=0, **options).stdout)

    def submit(self, script, **options):
        """Queue shell text from the work folder, and return the job's number."""
        defaults = {"cwd": str(self.work), "env": self.env}
        return self.client.submit(["/bin/sh", "-c", script], **defaults | options).id

    def wait(self, job):
        record = self.client.wait(job, PATIENCE)
        assert record.finished_at, f"{record}\n{self.log}"
        return record

    def running(self, job):
        return until(lambda: (now := self.client.show(job)).state == "running" and now, "a start")

    def events(self, *types, since=0, **filters):
        """What is stored now."""
        with self.connect() as line:
            line.send(op="subscribe", since=since, follow=False, types=types, **filters)
            return list(iter(line.receive, {"end": True}))[1:]

    def connect(self):
        return RawLine(self.socket)

    def processes(self):
        """All that run in the sandbox's folder: those started here, and what they started."""
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                if Path(process.cwd()).is_relative_to(self.root) and process.pid != os.getpid():
                    found.append(process)
        return found

    def close(self, check_log=True):
        self.client.close()
        for child in self._children:
            child.kill()
            child.wait()
            for stream in filter(None, (child.stdin, child.stdout, child.stderr)):
                with suppress(OSError):
                    stream.close()
        while leftovers := [process for process in self.processes() if alive(process.pid)]:
            for process in leftovers:
                with suppress(psutil.Error):
                    process.kill()
        runner_log = self.state / "runners.log"
        logs = self.log + (runner_log.read_text() if runner_log.exists() else "")
        shutil.rmtree(self.root, ignore_errors=True)
        assert not check_log or "Traceback" not in logs, logs


class RawLine:
    """The socket as a client in another language sees it."""

    def __init__(self, path):
        self.socket = socket.socket(socket.AF_UNIX)
        self.socket.settimeout(PATIENCE)
        self.socket.connect(path)
        self.reader = self.socket.makefile("rb")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.reader.close()
        self.socket.close()

    def send(self, **message):
        self.socket.sendall(json.dumps(message).encode() + b"\n")

    def receive(self):
        return json.loads(self.reader.readline())

    def ask(self, **message):
        self.send(**message)
        return self.receive()

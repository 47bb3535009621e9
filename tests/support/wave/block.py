"""A block of the Wave double, and the process on its PTY."""

import contextlib
import os
import re
import signal
import subprocess
import termios
import threading
import uuid
from pathlib import Path

import pyte

RING_BYTES = 2 * 1024 * 1024
SCROLLBACK_LINES = 2000
ROWS, COLUMNS = 25, 80
KILL_AFTER = 0.4
PROMPT_MARK = b"\x1b]16162;A\x07"
STARTUP = Path(__file__).with_name("startup")


def quote(argument):
    """As Wave does it: an empty argument needs no quotes, and so vanishes."""
    if re.search(r"[^\w@%:,./=+-]", argument, re.ASCII):
        return "'" + argument.replace("'", "'\"'\"'") + "'"
    return argument


def render(data):
    """The lines that `data` draws. The screen is so wide that wrapped lines come out joined."""
    screen = pyte.Screen(4096, SCROLLBACK_LINES + ROWS)
    pyte.ByteStream(screen).feed(data)
    rows = [screen.buffer[y] for y in range(max(screen.buffer, default=-1) + 1)]
    return ["".join(row[x].data for x in range(max(row, default=-1) + 1)).rstrip() for row in rows]


class Block:
    def __init__(self, app, tab, meta, placement=None):
        self.id = str(uuid.uuid4())
        self.app = app
        self.tab = tab
        self.meta = meta
        self.placement = placement
        self.files = {}
        self.badge = None
        self.process = None
        self.master = None
        self.reader = None

    @property
    def output(self):
        return self.files.get("term", b"")

    @property
    def running(self):
        return self.master is not None

    def lines(self, last_command=False):
        data = self.output
        if last_command:
            data = data.split(PROMPT_MARK)[-2 if data.count(PROMPT_MARK) > 1 else -1]
        lines = render(data)
        return lines[-1000:] if last_command else lines + [""] * (ROWS - len(lines))

    def start(self):
        """What rendering the block does."""
        wanted = self.meta.get("cmd:runonstart", True) or self.meta.get("cmd:runonce")
        if self.process or not wanted or self.meta.get("controller") not in ("shell", "cmd"):
            return
        if self.meta.get("cmd:runonce"):
            self.meta |= {"cmd:runonce": False, "cmd:runonstart": False}
        if launch := (self._shell() if self.meta["controller"] == "shell" else self._command()):
            self._spawn(*launch)

    def _shell(self):
        shell = self.app.shell
        options = {
            "bash": ["--rcfile", str(STARTUP / "bashrc")],
            "fish": ["-C", f"source {quote(str(STARTUP / 'wave.fish'))}"],
        }.get(Path(shell).name, ["-i"])
        env = self.app.env(self) | {"ZDOTDIR": str(STARTUP)} | self.meta.get("cmd:env", {})
        env["PATH"] = f"{self.app.bin}:{self.app.environment['PATH']}"
        return [shell, *options], env

    def _command(self):
        text = self.meta.get("cmd", "")
        if not self.meta.get("cmd:shell", True):
            if " " in text:
                return None
            text = " ".join([text, *map(quote, self.meta.get("cmd:args", []))])
        env = self.app.variables(VERSION=self.app.version, WSHBINDIR=str(self.app.bin))
        if self.meta.get("cmd:jwt"):
            env |= self.app.variables(JWT=self.app.token(self))
        return [self.app.shell, "-c", text], env

    def _spawn(self, argv, env):
        master, slave = os.openpty()
        termios.tcsetwinsize(slave, (ROWS, COLUMNS))
        folder = self.meta.get("cmd:cwd", "")
        # A session leader that opens a terminal acquires it; this needs no code after the fork.
        acquire = ["/bin/sh", "-c", 'exec "$@" <>"$0" >&0 2>&0', os.ttyname(slave)]
        self.process = subprocess.Popen(
            acquire + argv,
            stdin=slave,
            cwd=folder if os.path.isdir(folder) else self.app.environment["HOME"],
            env=self.app.environment | {"TERM": "xterm-256color", "TERM_PROGRAM": "waveterm"} | env,
            start_new_session=True,
        )
        self.master = master
        self._announce("running")
        self.reader = threading.Thread(target=self._follow, args=(master, slave), daemon=True)
        self.reader.start()

    def _follow(self, master, slave):
        copier = threading.Thread(target=self._copy, args=(master,), daemon=True)
        copier.start()
        code = self.process.wait()
        os.close(slave)
        copier.join(KILL_AFTER)
        with self.app.lock:
            self.master = None
            os.close(master)
            shown = max(code, -1)
            detail = f" (signal {signal.Signals(-code).name})" if code < 0 else ""
            detail = f" (exit code {code})" if code > 0 else detail
            farewell = "shell terminated"
            if self.meta.get("controller") == "cmd":
                farewell = "command exited"
                self._append(f"\r\nprocess finished with exit code = {shown}\r\n\r\n".encode())
            self._append(f"\x1b[0m\x1b]16162;R\a\x1b[90m[{farewell}{detail}]\x1b[0m\r\n".encode())
            self._announce("done")
        if self.meta.get("cmd:closeonexitforce") or (self.meta.get("cmd:closeonexit") and not code):
            self.app.stopped.wait(self.meta.get("cmd:closeonexitdelay", 2000) / 1000)
            with self.app.lock:
                if self in self.tab.blocks and not self.app.stopped.is_set():
                    self.app.delete_block(self)

    def _copy(self, master):
        with contextlib.suppress(OSError), open(os.dup(master), "rb", buffering=0) as terminal:
            while data := terminal.read(65536):
                with self.app.lock:
                    self._append(data)

    def _append(self, data):
        self.files["term"] = (self.output + data)[-RING_BYTES:]
        change = {"zoneid": self.id, "filename": "term", "fileop": "append", "data64": data}
        self.app.publish("blockfile", self, change)

    def _announce(self, status):
        self.app.publish("controllerstatus", self, {"blockid": self.id, "shellprocstatus": status})

    def type(self, data):
        """Type as the user at the keyboard does."""
        while data:
            data = data[os.write(self.master, data) :]

    def stop(self):
        """Signals only the direct child, and soon kills it."""
        if self.running:
            is_shell = self.meta.get("controller") == "shell"
            self.process.send_signal(signal.SIGHUP if is_shell else signal.SIGTERM)
            threading.Timer(KILL_AFTER, self.process.kill).start()

"""The state of the Wave double, and what a user can do in its window."""

import base64
import contextlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
import threading
import uuid
from dataclasses import dataclass, field
from pathlib import Path

import psutil

from tests.support.wave.block import Block
from tests.support.wave.server import Server

FLAVOURS = ("stock", "fork")
LOADED_TABS = 10


@dataclass(eq=False)
class Tab:
    name: str
    id: str = field(default_factory=lambda: str(uuid.uuid4()))
    blocks: list = field(default_factory=list)


class WaveDouble:
    """One window with one workspace, which starts with one tab and one shell: `home`.

    `flavour` may also be "main", unreleased upstream, whose `tab` command is not the fork's.
    `events` switches the event socket off, and `missing` names commands that `wsh` lacks.
    With `shows_every_tab`, the user glances at each tab that is made in the background.
    """

    def __init__(self, flavour="fork", *, shell="bash", environment=None, prefix="WAVETERM"):
        self.flavour = flavour
        self.version = "0.17.4" if flavour == "fork" else "0.14.5"
        self.prefix = prefix
        self.shell = shutil.which(shell)
        # Not under pytest's folders, whose paths are too long for a socket.
        self.folder = Path(tempfile.mkdtemp(prefix="wave-"))
        self.bin = self.folder / "bin"
        self.socket = self.folder / "wave.sock"
        self.program = self.bin / ("wsh" if prefix == "WAVETERM" else "dsh")
        self.environment = {"HOME": str(self.folder), "PATH": os.defpath, "LANG": "C.UTF-8"}
        self.environment |= environment or {}
        self.events = True
        self.missing = set()
        self.hanging = False
        self.shows_every_tab = False
        self.workspace = str(uuid.uuid4())
        self.workspace_named = True
        self.lock = threading.RLock()
        self.stopped = threading.Event()
        self.tokens = {}
        self.tabs, self.loaded, self.listeners, self.every_block = [], [], [], []
        self.calls, self.notifications, self.attachments, self.variable_store = [], [], [], {}
        self.focused = None
        self._install()
        self._server = Server(self, self.socket)
        self.home = self.add_block(self.add_tab("T1"), {"view": "term", "controller": "shell"})

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def _install(self):
        source = Path(__file__).with_name("client.py").read_text()
        call = f"main({self.prefix!r}, {str(self.socket)!r})"
        self.bin.mkdir()
        self.program.write_text(f"#!{os.path.realpath(sys.executable)} -IS\n{source}\n{call}\n")
        self.program.chmod(0o755)

    def variables(self, **values):
        return {self.prefix: "1"} | {f"{self.prefix}_{name}": v for name, v in values.items()}

    def token(self, block):
        claims = {"iss": "waveterm", "sock": str(self.socket), "blockid": block.id}
        parts = (b'{"alg":"EdDSA"}', json.dumps(claims).encode(), block.id.encode())
        token = ".".join(base64.urlsafe_b64encode(part).decode().rstrip("=") for part in parts)
        self.tokens[token] = block
        return token

    def env(self, block=None):
        """What a shell in `block` exports. Wave's startup files unset WSHBINDIR."""
        block = block or self.home
        return {"PATH": f"{self.bin}:{os.environ['PATH']}"} | self.variables(
            JWT=self.token(block),
            BLOCKID=block.id,
            TABID=block.tab.id,
            WORKSPACEID=self.workspace,
            CONN="",
            VERSION=self.version,
        )

    def wsh(self, *arguments, env=None):
        """Run `wsh` as a user in `home` would."""
        command = [self.program, *arguments]
        return subprocess.run(
            command, env=self.env() if env is None else env, capture_output=True, text=True
        )

    @property
    def blocks(self):
        with self.lock:
            return {block.id: block for tab in self.tabs for block in tab.blocks}

    @property
    def active(self):
        return self.loaded[-1]

    def add_tab(self, name, display=True):
        with self.lock:
            self.tabs.append(tab := Tab(name))
            if display:
                self.display(tab)
            elif self.shows_every_tab:
                self.loaded.insert(0, tab)
            return tab

    def display(self, tab):
        """Show a tab, which is what starts its blocks."""
        with self.lock:
            self.loaded = [*(other for other in self.loaded if other is not tab), tab]
            del self.loaded[:-LOADED_TABS]
            for block in tab.blocks:
                block.start()

    def add_block(self, tab, meta, placement=None):
        with self.lock:
            self.focused = block = Block(self, tab, meta, placement)
            tab.blocks.append(block)
            self.every_block.append(block)
            if tab in self.loaded:
                block.start()
            return block

    def delete_block(self, block):
        """The last block takes its tab with it, and the last tab the window."""
        with self.lock:
            block.stop()
            block.tab.blocks.remove(block)
            self.publish("blockclose", block, block.id)
            if not block.tab.blocks:
                self.tabs.remove(block.tab)
                self._unload(block.tab)

    def delete_tab(self, tab):
        with self.lock:
            for block in list(tab.blocks):
                self.delete_block(block)
            if tab in self.tabs:
                self.tabs.remove(tab)
                self._unload(tab)

    def _unload(self, tab):
        self.loaded = [other for other in self.loaded if other is not tab]
        if self.tabs and not self.loaded:
            self.display(self.tabs[0])

    def publish(self, name, block, data):
        event = {"event": name, "scopes": [f"block:{block.id}"], "data": data}
        for listener in self.listeners:
            if name in listener.subscribed:
                listener.send({"command": "eventrecv", "route": "proc:1", "data": event})

    def quit(self):
        """Local processes die with Wave; blocks, tabs and tokens are kept."""
        if self.stopped.is_set():
            return
        self.stopped.set()
        self._server.close()
        self.socket.unlink()
        with self.lock:
            for listener in self.listeners:
                listener.hang_up()
        started = [block for block in self.every_block if block.process]
        for block in started:
            if block.process.poll() is None:
                with contextlib.suppress(psutil.Error):
                    for child in psutil.Process(block.process.pid).children(recursive=True):
                        with contextlib.suppress(psutil.Error):
                            if child.terminal():
                                child.kill()
                block.process.kill()
        for block in started:
            block.reader.join()
            block.process = None

    def restart(self):
        self.quit()
        self.stopped.clear()
        self._server = Server(self, self.socket)
        shown, self.loaded = self.active, []
        self.display(shown)

    def close(self):
        self.quit()
        shutil.rmtree(self.folder, ignore_errors=True)

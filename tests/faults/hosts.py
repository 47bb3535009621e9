"""The terminals that jobs run in. Each has a user's pane that announces numbered titles."""

import shlex
import sys
from contextlib import suppress

import psutil

from tests.support.tmux import PrivateTmux
from tests.support.traash.mux import REAL, PrivateMux
from tests.support.waiting import alive, until

# It prints without pause, since traa.sh dies of a closed socket only when it writes to it.
TICKER = r"""
import sys, time
for tick in range(200_000):
    print(f"\033]2;tick {sys.argv[1]} {tick}\a", end="", flush=True)
    time.sleep(0.05)
"""


class Headless:
    name = description = "local"
    config = ""
    server = None

    def __init__(self, sandbox):
        self.sandbox = sandbox
        self.lives = 0

    def start(self):
        pass

    def kill(self):
        pass

    def ticker(self):
        self.lives += 1
        script = self.sandbox.root / "ticker.py"
        script.write_text(TICKER)
        return [sys.executable, "-S", str(script), str(self.lives)]


class Tmux(Headless):
    name = "tmux"

    def __init__(self, sandbox):
        super().__init__(sandbox)
        self.tmux = PrivateTmux(sandbox.runtime, sandbox.env)
        self.config = self.tmux.config()
        self.description = self.tmux("-V")

    def start(self):
        self.tmux.new_session("dev", *self.ticker())
        self.server = psutil.Process(int(self.tmux.show("dev", "#{pid}")))

    def kill(self):
        if self.server:
            with suppress(psutil.NoSuchProcess):
                self.server.kill()
            until(lambda: not alive(self.server.pid), "the end of tmux")


class Traash(Headless):
    name = "traash"
    description = "the real traa.sh server" if REAL else "the double of traa.sh"
    # A short heartbeat, so that a freeze of a few seconds counts as a hang.
    config = '[terminals.traash]\nheartbeat = "200ms"\n'

    def __init__(self, sandbox):
        super().__init__(sandbox)
        self.mux = PrivateMux(sandbox.env)

    def start(self):
        self.mux.start()
        self.server = psutil.Process(self.mux.process.pid)
        self.mux.user().type(f"exec {shlex.join(self.ticker())}\n")

    def kill(self):
        self.mux.kill()


HOSTS = {host.name: host for host in (Headless, Tmux, Traash)}

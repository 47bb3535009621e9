"""Starts the peers in a sandbox, which ends them. Each gives `None` if it is not installed."""

import shutil
import socket
import subprocess

from benchmarks.measure import command
from tests.support.waiting import until

QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}


def task_spooler(box, slots):
    """The environment in which `tsp` finds its server."""
    if not shutil.which("tsp"):
        return None
    env = box.env | {"TS_SOCKET": str(box.root / "ts.sock"), "TMPDIR": str(box.root)}
    command(env, "tsp", "-S", slots)()
    return env


def pueue(box, slots):
    if not shutil.which("pueued"):
        return None
    box.spawn(["pueued"], **QUIET)
    until(lambda: box.spawn(["pueue", "parallel", slots], **QUIET).wait() == 0, "pueued")
    return box.env


def redis(box, syncing=False):
    """Returns a function that connects."""
    if not shutil.which("redis-server"):
        return None
    path = str(box.root / f"redis-{syncing}.sock")
    options = ["--client-output-buffer-limit", "pubsub 0 0 0", "--save", ""]
    if syncing:
        options += ["--appendonly", "yes", "--appendfsync", "always"]
        options += ["--auto-aof-rewrite-percentage", 0]
    box.spawn(["redis-server", "--port", 0, "--unixsocket", path, *options], **QUIET)
    return _when_listening(socket.AF_UNIX, path)


def nats(box):
    if not shutil.which("nats-server"):
        return None
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = probe.getsockname()
    box.spawn(["nats-server", "-a", address[0], "-p", address[1]], **QUIET)
    return _when_listening(socket.AF_INET, address)


def connector(family, address):
    def connect():
        sock = socket.socket(family)
        if family == socket.AF_INET:
            sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        sock.connect(address)
        return sock

    return connect


def _when_listening(family, address):
    def answers():
        with socket.socket(family) as probe:
            return probe.connect_ex(address) == 0

    until(answers, f"a server on {address}")
    return connector(family, address)

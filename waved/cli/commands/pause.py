"""Start no more jobs until `resume`; running ones go on."""

import argparse

from waved.cli.output import warn
from waved.client.connection import Connection


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", nargs="?", metavar="QUEUE", help="default: every queue")
    parser.add_argument("--queue", metavar="NAME", help="the same as QUEUE")


def run(args: argparse.Namespace, paused: bool = True) -> int:
    daemon, name = Connection(), args.name or args.queue
    if name and all(queue["name"] != name for queue in daemon.request("status")["queues"]):
        warn(f"queue {name!r} has no jobs and is not configured; this applies to its future jobs")
    daemon.request("set_queue", queue=name, paused=paused)
    return 0

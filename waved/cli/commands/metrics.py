"""Print metrics in Prometheus's text format.

  wavectl metrics --textfile /var/lib/node_exporter/waved.prom --every 15s

Never starts the daemon. While that is not running, the file says `waved_up 0`.
"""

import argparse
import time
from contextlib import closing

from waved.cli.options import duration
from waved.cli.output import write_bytes
from waved.client.connection import Connection
from waved.core.files import replace_file
from waved_protocol.errors import WavedError

DOWN = b"# HELP waved_up Whether the daemon answered.\n# TYPE waved_up gauge\nwaved_up 0\n"
MIN_INTERVAL, MAX_INTERVAL = 0.1, 86400
# node_exporter runs as a user of its own.
READABLE = 0o644


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--textfile", metavar="PATH", help="replace this file, for node_exporter")
    add("--every", type=duration, metavar="15s", help="with --textfile: again and again")


def run(args: argparse.Namespace) -> int:
    if args.every is not None and not args.textfile:
        raise WavedError("bad_request", "--every needs --textfile")
    if args.every is not None and not MIN_INTERVAL <= args.every <= MAX_INTERVAL:
        raise WavedError("bad_request", "--every must be between 100ms and 1d")
    if not args.textfile:
        write_bytes(1, _scrape())
        return 0
    while True:
        try:
            _write(args.textfile, _scrape())
        except WavedError as error:
            if error.code != "unavailable":
                raise
            _write(args.textfile, DOWN)
            if not args.every:
                raise
        if not args.every:
            return 0
        time.sleep(args.every)


def _scrape() -> bytes:
    # A connection that has been used would wait for a stopped daemon to come back.
    with closing(Connection()) as daemon:
        return str(daemon.request("metrics")["text"]).encode()


def _write(path: str, content: bytes) -> None:
    try:
        replace_file(path, content, READABLE)
    except OSError as error:
        raise WavedError("storage", f"cannot write {path}: {error.strerror}") from None

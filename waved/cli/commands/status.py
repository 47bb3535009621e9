"""Show the daemon, its queues and its terminals. Never starts the daemon.

  wavectl status --json --follow | jq --unbuffered .jobs.running

With --follow, a new snapshot comes on each change, ten a second at most. While the daemon is
not running, the JSON line is {"error": {"code": "unavailable", ...}}.
"""

from __future__ import annotations

import argparse
import sys
import time
from contextlib import suppress

from waved.cli.options import add_json
from waved.cli.output import print_json, print_table, write_bytes
from waved.cli.whereabouts import introduce
from waved.client.connection import Connection
from waved_protocol.lines import encode_line
from waved_protocol.text import printable
from waved_protocol.units import format_duration

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

CLEAR_SCREEN = "\x1b[H\x1b[J"


def configure(parser: argparse.ArgumentParser) -> None:
    add_json(parser)
    parser.add_argument("-f", "--follow", action="store_true", help="again on each change")


def run(args: argparse.Namespace) -> int:
    if args.follow:
        return _follow(args.json)
    daemon = Connection()
    introduce(daemon)
    snapshot = daemon.request("status")
    if args.json:
        print_json(snapshot)
    else:
        _print(snapshot)
    return 0


def _follow(as_json: bool) -> int:
    from waved.cli.commands.events import exit_when_reader_leaves
    from waved.cli.snapshots import snapshots

    exit_when_reader_leaves()
    with suppress(BrokenPipeError):
        for snapshot in snapshots():
            if as_json:
                write_bytes(1, encode_line(snapshot))
                continue
            print(CLEAR_SCREEN if sys.stdout.isatty() else "\n", end="")
            if "error" in snapshot:
                print(printable(snapshot["error"]["message"]))
            else:
                _print(snapshot)
            sys.stdout.flush()
    return 0


def _print(snapshot: dict[str, Any]) -> None:
    uptime = format_duration(max(0, time.time() - snapshot["started_at"] / 1000))
    print(f"waved {snapshot['version']}, pid {snapshot['pid']}, up {uptime}, seq {snapshot['seq']}")
    counts = ", ".join(f"{count} {state}" for state, count in snapshot["jobs"].items() if count)
    print(f"jobs: {counts or 'none'}")
    for wave in snapshot["features"].get("waves", ()):
        progress = f"{wave['phase']}, round {wave['iteration']} of {wave['max_iterations']}"
        print(f"wave {wave['id']}: {progress}, in {printable(wave['cwd'])}")
    for notice in snapshot["notices"]:
        print(f"! {printable(notice)}")
    (_print_tables if sys.stdout.isatty() else _print_lines)(snapshot)


def _link(terminal: dict[str, Any]) -> str:
    return "connected" if terminal["connected"] else "not connected"


def _print_lines(snapshot: dict[str, Any]) -> None:
    """A table has no header in a pipe, where these figures would mean nothing."""
    for queue in snapshot["queues"]:
        line = "queue {name}: {running} of {slots} slots busy, {queued} queued".format_map(queue)
        print(printable(line + ", paused" * queue["paused"]))
    for terminal in snapshot["terminals"]:
        sessions = terminal["sessions"] and f"sessions {' '.join(terminal['sessions'])}"
        facts = filter(None, (_link(terminal), sessions, terminal["problem"]))
        print(printable(f"terminal {terminal['name']}: {', '.join(facts)}"))


def _print_tables(snapshot: dict[str, Any]) -> None:
    print(flush=True)
    print_table(
        ("QUEUE", "SLOTS", "RUNNING", "QUEUED", ""),
        (
            [queue[name] for name in ("name", "slots", "running", "queued")]
            + ["paused" if queue["paused"] else None]
            for queue in snapshot["queues"]
        ),
    )
    print(flush=True)
    print_table(
        ("TERMINAL", "KIND", "STATE", "SESSIONS", "NOTE"),
        (
            [
                terminal["name"],
                terminal["kind"],
                _link(terminal),
                " ".join(terminal["sessions"]),
                terminal["problem"],
            ]
            for terminal in snapshot["terminals"]
        ),
    )

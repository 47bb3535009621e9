"""Print events as JSON lines, as they happen.

  wavectl events --type 'job_*' --type command_finished | jq .
  wavectl events --since 0 --no-follow
  wavectl events --pretty

Rides through restarts of the daemon with no hole and no repeat. Where events are known to be
missing, a `gap` event says so, whatever the filters.
"""

from __future__ import annotations

import argparse
import json
import os
import select
import stat
import threading
from contextlib import suppress

from waved.cli.output import styled, wants_colour, write_bytes
from waved.cli.whereabouts import introduce
from waved.client.connection import Connection
from waved_protocol.errors import WavedError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--since", type=int, metavar="SEQ", help="first replay all stored events after SEQ")
    add("--type", action="append", metavar="GLOB", help="only these types; repeatable")
    add("--terminal", metavar="NAME", help="only this terminal's")
    add("--session", metavar="NAME", help="only this session's")
    add("--pane", metavar="PANE", help="only this pane's: an id, TERMINAL:SESSION:PANE or `this`")
    add("--job", type=int, metavar="ID", help="only this job's")
    add("--no-follow", action="store_true", help="print what is stored, and exit")
    add("--pretty", action="store_true", help="a short line for people in place of JSON")


def run(args: argparse.Namespace) -> int:
    daemon = Connection(autostart=True)
    if args.pane == "this":
        args.pane = daemon.request("read_pane", pane="this", env=dict(os.environ))["address"]
    query = _query(args)
    if not args.no_follow:
        introduce(daemon)
        exit_when_reader_leaves()
    with suppress(BrokenPipeError):
        for lines in daemon.event_lines(**query, follow=not args.no_follow):
            write_bytes(1, _pretty(lines) if args.pretty else lines)
    return 0


def _pretty(lines: bytes) -> bytes:
    from waved.cli import event_text

    coloured = wants_colour()
    shown = []
    for event in map(json.loads, lines.splitlines()):
        kind = event["type"].ljust(event_text.TYPE_WIDTH)
        if coloured and (style := event_text.style(event)):
            kind = styled(kind, style)
        shown.append(f"{event_text.clock(event)} {kind} {event_text.describe(event)}\n")
    return "".join(shown).encode()


def _query(args: argparse.Namespace) -> dict[str, Any]:
    terminal, session, pane = args.terminal, args.session, args.pane
    if pane and ":" in pane:
        terminal, _, rest = pane.partition(":")
        session, _, pane = rest.rpartition(":")
        if not (terminal and session and pane):
            message = f"{args.pane!r} is not a pane; write its id, TERMINAL:SESSION:PANE or `this`"
            raise WavedError("bad_request", message)
    return {
        "since": args.since,
        "types": [glob for given in args.type or () for glob in given.split(",")],
        "terminal": terminal,
        "session": session,
        "pane_id": pane and pane.removeprefix("%"),
        "job": args.job,
    }


def exit_when_reader_leaves() -> None:
    """`| head -1` must end at once, not at the next event."""

    def watch() -> None:
        poller = select.poll()
        poller.register(1, 0)
        poller.poll()
        os._exit(0)

    if stat.S_ISFIFO(os.fstat(1).st_mode):
        threading.Thread(target=watch, daemon=True).start()

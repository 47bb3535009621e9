"""Show a notification, without taking the focus.

It is a notification and a badge in Wave Terminal, a message in tmux, and otherwise the desktop's.
To hear when a job ends, give that job --notify.

  make test || wavectl notify --failed "the tests broke"
"""

from __future__ import annotations

import argparse
import os

from waved.cli.options import add_json
from waved.cli.output import print_json
from waved.client.connection import Connection


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("words", nargs="+", metavar="MESSAGE", help="what to say")
    add("-t", "--title", help="default: waved")
    add("--failed", action="store_true", help="show it as bad news")
    add("--on", metavar="TERMINAL", help="default: the one you are in; `local` is the desktop")
    add_json(parser)


def run(args: argparse.Namespace) -> int:
    notified = Connection().request(
        "notify",
        env=dict(os.environ),
        message=" ".join(args.words),
        title=args.title,
        failed=args.failed,
        on=args.on,
    )
    if args.json:
        print_json(notified)
    return 0

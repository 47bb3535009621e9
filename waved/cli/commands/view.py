"""Show a file, a web page or a job's output where you are looking.

In Wave Terminal it opens in a preview or web block. In tmux and traa.sh a file opens in a pager
pane beside yours, and elsewhere in your pager, right here. Outside Wave, a URL opens in your
browser. The new pane's address is printed.

  wavectl view report.md
  wavectl view 7 --ai -m "why did this fail?"
"""

from __future__ import annotations

import argparse
import os

from waved.cli.options import add_json, add_placement
from waved.cli.output import print_json
from waved.client import wire
from waved.client.connection import Connection
from waved_protocol.errors import WavedError

_PASSED = ("on", "session", "tab", "target", "position", "size", "stream", "ai", "message")


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("what", metavar="FILE|URL|JOB", help="a number is a job; write a file of that name as ./7")
    add("--stderr", dest="stream", action="store_const", const="stderr", help="the job's stderr")
    add("--ai", action="store_true", help="attach it to Wave's AI sidebar, without sending it")
    add("-m", "--message", metavar="TEXT", help="with --ai: the question to go with it")
    add_json(parser)
    add_placement(parser)


def _subject(what: str) -> dict[str, object]:
    if what.isascii() and what.isdigit():
        return {"job": int(what)}
    if "://" in what and not os.path.exists(what):
        return {"url": what}
    return {"file": os.path.join(wire.current_folder(), what.removeprefix("./"))}


def run(args: argparse.Namespace) -> int:
    subject, options = _subject(args.what), {name: getattr(args, name) for name in _PASSED}
    fields = {"env": dict(os.environ), **subject, **options}
    viewed = Connection().request("view", **fields)
    if args.json:
        print_json(viewed)
    elif viewed["address"]:
        print(viewed["address"])
    elif viewed["terminal"] is None:
        (_browse if "url" in subject else _page)(viewed["subject"])
    return 0


def _browse(url: str) -> None:
    import webbrowser

    if not webbrowser.open(url):
        raise WavedError("unavailable", f"found no browser for {url}; set BROWSER")


def _page(path: str) -> None:
    from waved.views.pager import pager_command

    argv = pager_command(path, os.environ if os.isatty(1) else {"PAGER": "cat"}, own_pane=False)
    os.execv(argv[0], argv)

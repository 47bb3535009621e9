"""What commands with subcommands share: `pane`, `tab` and `wave`."""

from __future__ import annotations

import argparse
import os

from waved.cli.output import warn
from waved.client import wire
from waved.client.connection import Connection
from waved_protocol.errors import WavedError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    Verb = Callable[[argparse.Namespace], int | None]

# 2 is what `pane wait` exits with at its timeout, so a usage error may not share it.
FAILURE, TIMED_OUT, DENIED = 1, 2, 3


class Verbs:
    """The subcommands of one command. A function's docstring is its help."""

    def __init__(self, parser: argparse.ArgumentParser) -> None:
        self._subparsers = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)

    def add(self, name: str, verb: Verb) -> argparse.ArgumentParser:
        about = (verb.__doc__ or "").replace("\n    ", "\n")
        summary = about[:1].lower() + about.partition("\n")[0][1:].rstrip(".")
        parser: argparse.ArgumentParser
        parser = self._subparsers.add_parser(name, help=summary, description=about)
        parser.set_defaults(verb=verb)
        vars(parser)["usage_error"] = FAILURE
        return parser


def run_verb(args: argparse.Namespace) -> int:
    try:
        return args.verb(args) or 0
    except WavedError as error:
        if error.code != "denied":
            raise
        warn(error.message)
        return DENIED


def add_session(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--on", metavar="TERMINAL", help="default: the one you are in, else the only one")
    add("--session", metavar="NAME", help="default: the one you are in, else the only one")


def add_opening(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--cwd", metavar="DIR", help="its folder (default: this one)")
    parser.add_argument("--focus", action="store_true", help="switch to it")


def folder(args: argparse.Namespace) -> str:
    return os.path.normpath(os.path.join(wire.current_folder(), args.cwd or ""))


def ask(op: str, args: argparse.Namespace, *names: str, **fields: Any) -> Any:
    """Make a request of the arguments with these names, and of `fields`."""
    given = {name: getattr(args, name) for name in names}
    return Connection().request(op, env=dict(os.environ), **given | fields)

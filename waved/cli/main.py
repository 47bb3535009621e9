"""The `wavectl` command.

Each module in `waved.cli.commands` is the command of its name, with `-` for `_`. Its docstring
is the help, `configure(parser)` adds its arguments, and `run(args)` returns the exit code. It may
set `FAILURE`, the exit code for errors. Only the command that was asked for is imported.
"""

from __future__ import annotations

import argparse
import importlib
import io
import os
import sys

from waved import __version__
from waved.cli.output import warn
from waved.core.utf8_mode import ensure_utf8_mode, undo_locale_coercion
from waved_protocol.errors import WavedError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import ModuleType
    from typing import Any, NoReturn

COMMANDS_FOLDER = os.path.join(os.path.dirname(__file__), "commands")
INTERRUPTED, BROKEN_PIPE = 130, 141

DESCRIPTION = """Queue commands and coding agents in terminal panes, and follow what happens there.

  wavectl run -- make test
  wavectl delegate --agent claude --prompt "audit ./pkg for data races"
  wavectl events --type 'job_*'"""


class _ThemelessFormatter(argparse.HelpFormatter):
    """Python 3.14 imports its colour themes to validate each argument: a third of our run time."""

    def _set_color(self, color: bool) -> None:
        pass


class Parser(argparse.ArgumentParser):
    usage_error = 2

    def __init__(self, *args: Any, **options: Any) -> None:
        defaults = {"formatter_class": _formatter, "allow_abbrev": False}
        super().__init__(*args, **{**defaults, **options})

    if sys.version_info < (3, 15):

        def _get_validation_formatter(self) -> argparse.HelpFormatter:
            return _ThemelessFormatter(self.prog, width=78)

    def error(self, message: str) -> NoReturn:
        self.exit(self.usage_error, f"{self.prog}: {message}\nSee `{self.prog} --help`.\n")


def _formatter(prog: str) -> argparse.HelpFormatter:
    # Left to find the width itself, argparse imports shutil for every run: a tenth of our time.
    width = (os.get_terminal_size().columns or 80) - 2 if os.isatty(1) else 78
    return argparse.RawDescriptionHelpFormatter(prog, max_help_position=28, width=min(width, 100))


def command_names() -> list[str]:
    files = (name for name in os.listdir(COMMANDS_FOLDER) if name[0] != "_")
    return sorted(name.removesuffix(".py").replace("_", "-") for name in files)


def _load(name: str) -> ModuleType:
    return importlib.import_module(f"waved.cli.commands.{name.replace('-', '_')}")


def whole_parser() -> Parser:
    """With every command, for the overview and for completion."""
    parser = Parser(prog="wavectl", description=DESCRIPTION)
    parser.add_argument("--version", action="version", version=f"wavectl {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name in command_names():
        command = _load(name)
        summary = (command.__doc__ or "").partition("\n")[0].rstrip(".")
        command.configure(commands.add_parser(name, help=summary[0].lower() + summary[1:]))
    return parser


def _dispatch(argv: list[str]) -> int:
    if not argv or argv[0] not in command_names():
        whole_parser().parse_args(["--help"] if argv in ([], ["help"]) else argv)
        return 2
    command = _load(argv[0])
    parser = Parser(prog=f"wavectl {argv[0]}", description=command.__doc__)
    parser.usage_error = getattr(command, "FAILURE", 2)
    command.configure(parser)
    try:
        return int(command.run(parser.parse_args(argv[1:])))
    except BrokenPipeError:
        raise
    except WavedError as error:
        warn(error.message)
    except OSError as error:
        warn(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    return int(getattr(command, "FAILURE", 1))


def _prepare_streams() -> None:
    """A closed one's number would go to the daemon's socket, and a job's output with it."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            null = open(os.devnull, mode)  # noqa: SIM115
            os.set_inheritable(null.fileno(), True)
            setattr(sys, name, null)
    # A character that the locale lacks is spelled out. Other handlers are Python's for raw bytes.
    if isinstance(sys.stdout, io.TextIOWrapper) and sys.stdout.errors == "strict":
        sys.stdout.reconfigure(errors="backslashreplace")


def main() -> NoReturn:
    ensure_utf8_mode()
    undo_locale_coercion()
    _prepare_streams()
    try:
        code = _dispatch(sys.argv[1:])
        sys.stdout.flush()
    except KeyboardInterrupt:
        code = INTERRUPTED
    except BrokenPipeError:
        code = BROKEN_PIPE
    # Tearing the interpreter down takes longer than a job does.
    os._exit(code)

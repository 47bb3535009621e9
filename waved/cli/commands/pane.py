"""List, read, type into, wait for, open and close a terminal's panes.

A PANE is TERMINAL:SESSION:PANE, as `pane list` prints it, or `this` for the one you are in.

  pane=$(wavectl pane open --target this --position down --size 30)
  wavectl pane send $pane 'make test' --enter
  wavectl pane wait $pane --timeout 5m
  wavectl pane read $pane --last-command
"""

import argparse

from waved.cli import driving
from waved.cli.driving import Verbs, add_opening, add_session, ask, folder
from waved.cli.options import add_json, add_placement, duration
from waved.cli.output import print_json, print_table, warn
from waved_protocol.keys import ACTIONS, key_table
from waved_protocol.units import format_duration

FAILURE = driving.FAILURE
run = driving.run_verb


def configure(parser: argparse.ArgumentParser) -> None:
    verbs = Verbs(parser)

    def on_a_pane(verb: argparse.ArgumentParser) -> argparse.ArgumentParser:
        verb.add_argument("pane", metavar="PANE", help="TERMINAL:SESSION:PANE, or `this`")
        return verb

    verb = verbs.add("list", _list)
    verb.add_argument("--on", metavar="TERMINAL", help="only this terminal's")
    verb.add_argument("--session", metavar="NAME", help="only this session's")
    verb.add_argument("--tab", help="only this tab's: a number, a name, an id or `this`")
    add_json(verb)

    verb = on_a_pane(verbs.add("read", _read))
    add = verb.add_mutually_exclusive_group().add_argument
    add("--scrollback", type=int, metavar="N", help="and N lines from above the screen")
    add("--last-command", action="store_true", help="only what the last command printed")
    add_json(verb)

    verb = on_a_pane(verbs.add("send", _send))
    verb.usage = "%(prog)s PANE ([TEXT] [--keys KEY...] [--enter] | --signal NAME)"
    # With nargs="?", argparse would settle on no text as soon as an option follows the pane.
    verb.add_argument("text", metavar="TEXT", help="typed as it is").required = False
    keys = f"in any case: {key_table()}"
    verb.add_argument("--keys", nargs="+", action="extend", metavar="KEY", help=keys)
    verb.add_argument("--enter", action="store_true", help="press Enter last")
    verb.add_argument("--signal", metavar="NAME", help="signal the foreground program: INT, TERM")

    verb = on_a_pane(verbs.add("wait", _wait))
    verb.add_argument("--timeout", type=duration, default=30, metavar="30s", help="then exit 2")
    add_json(verb)

    verb = verbs.add("open", _open)
    verb.usage = "%(prog)s [OPTIONS] [-- PROGRAM [ARG...]]"
    verb.add_argument("argv", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)
    add_placement(verb)
    add_opening(verb)
    add_json(verb)

    verb = on_a_pane(verbs.add("close", _close))
    verb.add_argument("--force", action="store_true", help="even the last pane of a session")

    on_a_pane(verbs.add("focus", _focus))

    verb = verbs.add("action", _action)
    verb.add_argument("action", metavar="ACTION", help=", ".join(ACTIONS))
    verb.add_argument("number", metavar="N", type=int, nargs="?", help="for goto-window")
    add_session(verb)


def _list(args: argparse.Namespace) -> None:
    """List the panes of every connected terminal."""
    panes = ask("list_panes", args, "on", "session", "tab")["panes"]
    if args.json:
        return print_json(panes)
    states = {True: "busy", False: "idle", None: None}
    rows = [(p["address"], p["tab"], states[p["busy"]], p["cwd"], p["title"]) for p in panes]
    if not rows:
        warn("no terminal is connected; `wavectl doctor` says why")
    return print_table(("PANE", "TAB", "STATE", "FOLDER", "TITLE"), rows)


def _read(args: argparse.Namespace) -> None:
    """Print a pane's screen as plain text.

    --json adds its folder, title and cursor, whether it is busy, and the last exit code.
    """
    screen = ask("read_pane", args, "pane", "scrollback", "last_command")
    if args.json:
        return print_json(screen)
    if text := screen["text"]:
        print(text.removesuffix("\n"), flush=True)
    if not screen["complete"]:
        warn("part of this command's output was not kept; a job keeps all of it")
    return None


def _send(args: argparse.Namespace) -> None:
    """Type text and keys into a pane, or signal the program in it.

    Put `--` before text that starts with a dash.
    """
    ask("send_pane", args, "pane", "text", "keys", "enter", "signal")


def _wait(args: argparse.Namespace) -> int:
    """Wait until a pane's shell is back at its prompt.

    A command that has finished since it was sent counts. Exits 0 when idle, 2 at the timeout,
    3 if the terminal denies it, and 1 on any other error. --json has the command's exit code.
    """
    waited = ask("wait_pane", args, "pane", "timeout")
    if args.json:
        print_json(waited)
    elif not waited["idle"]:
        warn(f"{args.pane} is not idle after {format_duration(args.timeout)}")
    return 0 if waited["idle"] else driving.TIMED_OUT


def _open(args: argparse.Namespace) -> None:
    """Open a pane with a shell or a program, and print its address."""
    argv = args.argv[1:] if args.argv[:1] == ["--"] else args.argv
    placement = ("on", "session", "tab", "target", "position", "size")
    opened = ask("open_pane", args, *placement, "focus", argv=argv, cwd=folder(args))
    return print_json(opened) if args.json else print(opened["address"])


def _close(args: argparse.Namespace) -> None:
    """Close a pane, and so end what runs in it."""
    ask("close_pane", args, "pane", "force")


def _focus(args: argparse.Namespace) -> None:
    """Switch to a pane."""
    ask("focus_pane", args, "pane")


def _action(args: argparse.Namespace) -> None:
    """Run one of the terminal's own actions, as its key binding would."""
    ask("run_action", args, "on", "session", "action", "number")

"""List, create, rename, move and delete the tabs of a session.

A TAB is a number, an exact name or an id, as `tab list` prints them, or `this` for the one you
are in. tmux and traa.sh call tabs windows.
"""

import argparse

from waved.cli import driving
from waved.cli.driving import Verbs, add_opening, add_session, ask, folder
from waved.cli.options import add_json
from waved.cli.output import print_json, print_table

FAILURE = driving.FAILURE
run = driving.run_verb


def configure(parser: argparse.ArgumentParser) -> None:
    verbs = Verbs(parser)
    listing, create = verbs.add("list", _list), verbs.add("create", _create)
    rename, move = verbs.add("rename", _rename), verbs.add("move", _move)
    delete = verbs.add("delete", _delete)
    for verb in (rename, move, delete):
        verb.add_argument("tab", metavar="TAB", help="a number, a name, an id or `this`")
    create.add_argument("name", metavar="NAME", nargs="?")
    add_opening(create)
    rename.add_argument("name", metavar="NAME")
    move.add_argument("number", metavar="NUMBER", type=int, help="the place to take")
    delete.add_argument("--force", action="store_true", help="even the last tab of a session")
    for verb in (listing, create, rename, move, delete):
        add_session(verb)
    for verb in (listing, create, rename, move):
        add_json(verb)


def _list(args: argparse.Namespace) -> None:
    """List a session's tabs."""
    tabs = ask("list_tabs", args, "on", "session")["tabs"]
    if args.json:
        return print_json(tabs)
    rows = [(tab["number"], tab["id"], tab["name"], "active" * tab["active"]) for tab in tabs]
    return print_table(("NUMBER", "ID", "NAME", ""), rows)


def _create(args: argparse.Namespace) -> None:
    """Create a tab with a shell, and print its id."""
    tab = ask("create_tab", args, "on", "session", "name", "focus", cwd=folder(args))
    return print_json(tab) if args.json else print(tab["id"])


def _rename(args: argparse.Namespace) -> None:
    """Rename a tab."""
    tab = ask("rename_tab", args, "on", "session", "tab", "name")
    if args.json:
        print_json(tab)


def _move(args: argparse.Namespace) -> None:
    """Move a tab to another's place; those in between shift."""
    tab = ask("move_tab", args, "on", "session", "tab", "number")
    if args.json:
        print_json(tab)


def _delete(args: argparse.Namespace) -> None:
    """Delete a tab, and so end what runs in its panes."""
    ask("delete_tab", args, "on", "session", "tab", "force")

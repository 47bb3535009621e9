"""List the agents, and which of them are installed."""

from __future__ import annotations

import argparse
import os
import time

from waved.cli.options import add_json
from waved.cli.output import print_json, print_table
from waved.client.connection import Connection

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

HEADERS = ("AGENT", "INSTALLED", "ACCESS", "RESUMES", "BUDGETS", "NOTE")


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--lift", metavar="AGENT", help="stop holding its jobs for a usage limit")
    add_json(parser)


def run(args: argparse.Namespace) -> int:
    daemon = Connection(autostart=True)
    if args.lift:
        daemon.request("lift_limit", agent=args.lift)
        return 0
    agents = daemon.request("agents", resend=True, path=os.environ.get("PATH"))["agents"]
    if args.json:
        print_json(agents)
    else:
        print_table(HEADERS, map(_row, agents))
    return 0


def _row(agent: dict[str, Any]) -> list[str]:
    notes = [word for word in ("default", "interactive") if agent[word]]
    if agent["held_until"]:
        until = time.strftime("%a %H:%M", time.localtime(agent["held_until"] / 1000))
        notes.append(f"at its limit until {until}")
    notes.append(agent["path"] or agent["install"] or f"no program {agent['program']}")
    installed, resumes, budgets = (
        "yes" if agent[name] else "no" for name in ("path", "resumes", "reports_cost")
    )
    access = ",".join(agent["access"]) or "as written"
    return [agent["name"], installed, access, resumes, budgets, "; ".join(notes)]

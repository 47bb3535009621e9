"""Show counts, durations and cost of ended jobs, by agent, queue and day.

  wavectl stats
  wavectl stats --by day,agent --days 7

Jobs stay counted after `clean` has removed them.
"""

from __future__ import annotations

import argparse
import sys

from waved.cli.options import add_json
from waved.cli.output import print_json, print_table
from waved.client.connection import Connection
from waved_protocol.units import format_cost, format_duration

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

GROUPINGS = ("agent", "queue", "day")
HEADERS = ("JOBS", "OK", "FAILED", "OTHER", "MEAN", "LONGEST", "TOTAL", "COST")
FAILURES = ("failed", "timed_out", "lost")


def _groupings(text: str) -> list[str]:
    if not set(text.split(",")) <= set(GROUPINGS):
        raise argparse.ArgumentTypeError(f"choose from {', '.join(GROUPINGS)}, with commas")
    return list(dict.fromkeys(text.split(",")))


def _days(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError("give a number of days, from 1 up")
    return int(text)


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--by", type=_groupings, metavar="KEYS", help="one table, by any of agent,queue,day")
    period = parser.add_mutually_exclusive_group().add_argument
    period("--days", type=_days, default=30, metavar="N", help="the last N days (default: 30)")
    period("--all", action="store_true", help="every day on record")
    add("--queue", metavar="NAME", help="only this queue's jobs")
    add("--agent", metavar="NAME", help="only this agent's jobs")
    add_json(parser)


def run(args: argparse.Namespace) -> int:
    daemon = Connection()
    fields = {"days": None if args.all else args.days, "queue": args.queue, "agent": args.agent}
    if args.json:
        print_json(daemon.request("stats", by=args.by, **fields))
    elif args.by:
        _print_rows(daemon.request("stats", by=args.by, **fields), args.by)
    else:
        tables = {name: daemon.request("stats", by=[name], **fields) for name in GROUPINGS}
        print(_summary(tables["day"]))
        for name, table in tables.items():
            if table["rows"]:
                print(flush=True)
                if not sys.stdout.isatty():
                    print(name.upper(), *HEADERS, sep="\t")
                _print_rows(table, [name])
    return 0


def _summary(statistics: dict[str, Any]) -> str:
    total, since = statistics["total"], statistics["since"]
    parts = [f"{count:,} {state.replace('_', ' ')}" for state, count in total["states"].items()]
    if total["cost"] is not None:
        parts.append(format_cost(total["cost"]))
    return f"jobs ended{f' since {since}' if since else ''}: {', '.join(parts) or 'none'}"


def _print_rows(statistics: dict[str, Any], by: list[str]) -> None:
    rows = sorted([row[name] or "-" for name in by] + _figures(row) for row in statistics["rows"])
    print_table([*map(str.upper, by), *HEADERS], rows)


def _figures(row: dict[str, Any]) -> list[object]:
    succeeded = row["states"].get("succeeded", 0)
    failed = sum(row["states"].get(state, 0) for state in FAILURES)
    times = [row[name] for name in ("mean_seconds", "longest_seconds", "seconds")]
    return [
        *(row["jobs"], succeeded, failed, row["jobs"] - succeeded - failed),
        *(format_duration(seconds) if row["ran"] else None for seconds in times),
        None if row["cost"] is None else format_cost(row["cost"]),
    ]

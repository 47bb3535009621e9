"""List jobs, oldest first.

With nothing selected: the newest 100 that have ended, and the newest 100 that have not.
"""

import argparse

from waved.cli.options import add_selection, selection_fields
from waved.cli.output import print_json, warn
from waved.cli.records import print_jobs
from waved.client.connection import Connection

DEFAULT_LIMIT = 100


def configure(parser: argparse.ArgumentParser) -> None:
    add_selection(parser)
    parser.add_argument("-a", "--all", action="store_true", help="every stored job")
    parser.add_argument("-n", "--limit", type=int, metavar="N", help="only the newest N")


def run(args: argparse.Namespace) -> int:
    fields = selection_fields(args)
    by_default = args.limit is None and not args.all and not fields
    limit = DEFAULT_LIMIT if by_default else args.limit
    listing = Connection().request("list", limit=limit, **fields)
    if args.json:
        print_json(listing["jobs"])
    else:
        print_jobs(listing["jobs"], as_json=False)
    if listing["more"] and by_default:
        warn("older jobs are left out; --all lists them")
    return 0

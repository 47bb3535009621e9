"""Remove ended jobs and their output.

With nothing selected, removes all of them, except those that something still needs.
"""

import argparse

from waved.cli.options import add_selection, selection_fields
from waved.cli.output import print_json, warn
from waved.client.connection import Connection


def configure(parser: argparse.ArgumentParser) -> None:
    add_selection(parser)
    parser.add_argument("--force", action="store_true", help="also work that was never applied")


def run(args: argparse.Namespace) -> int:
    cleaned = Connection().request("clean", force=args.force, **selection_fields(args))
    if args.json:
        print_json(cleaned)
    else:
        count = len(cleaned["removed"])
        print(f"removed {count} job{'s' * (count != 1)}", flush=True)
        for job, reason in cleaned["kept"].items():
            warn(f"kept job {job}: {reason}")
    return int(bool(args.jobs and cleaned["kept"]))

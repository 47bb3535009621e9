"""Cancel jobs, with their processes and the jobs that they submitted."""

import argparse

from waved.cli.options import add_selection, selected_jobs, selection_fields
from waved.cli.records import UNENDED, print_jobs
from waved.client.connection import Connection
from waved_protocol.errors import WavedError


def configure(parser: argparse.ArgumentParser) -> None:
    add_selection(parser)
    parser.add_argument("--all", action="store_true", help="every queued and running job")


def run(args: argparse.Namespace) -> int:
    if not args.all and not selection_fields(args):
        raise WavedError("bad_request", "name the jobs, or use --label, --state, --queue or --all")
    daemon = Connection()
    numbers = selected_jobs(daemon, args, UNENDED)
    # All at once, so that none starts in the slot that another has just left.
    jobs = daemon.request("cancel_many", jobs=numbers)["jobs"]
    print_jobs(jobs, args.json)
    return 0

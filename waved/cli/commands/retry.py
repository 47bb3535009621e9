"""Queue ended jobs again, and print the new numbers.

The new jobs keep their options, --env included, and get the rest of this command's environment.
--label and --queue select the jobs that did not succeed and have not been retried yet, unless
--state says otherwise.
"""

import argparse
import os

from waved.cli.options import add_env, add_selection, duration, selected_jobs, selection_fields
from waved.cli.output import print_json
from waved.client import wire
from waved.client.connection import Connection
from waved_protocol.errors import WavedError

UNSUCCESSFUL = ["failed", "timed_out", "cancelled", "skipped", "lost"]


def configure(parser: argparse.ArgumentParser) -> None:
    add_selection(parser)
    add_env(parser)
    parser.add_argument("--delay", type=duration, metavar="5m", help="replace their --delay")


def run(args: argparse.Namespace) -> int:
    fields = selection_fields(args)
    if not fields:
        raise WavedError("bad_request", "name the jobs, or use --label, --state or --queue")
    daemon = Connection(autostart=True)
    if args.jobs:
        numbers = selected_jobs(daemon, args)
    else:
        listed = daemon.request("list", **{"states": UNSUCCESSFUL, **fields})["jobs"]
        numbers = [job["id"] for job in listed if job["retried_as"] is None]
    options = {"env": dict(os.environ), "set_env": dict(args.env or ()), "delay": args.delay}
    for number in numbers:
        job = daemon.request("retry", job=number, key=wire.new_key(), **options)
        print_json(job if args.json else job["id"])
    return 0

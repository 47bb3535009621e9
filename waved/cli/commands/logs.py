"""Print a job's output, byte for byte.

Prints its stdout, or its stderr with --stderr. With -f, follows both until the job ends, each on
its own stream; Ctrl-C only stops the following.
"""

import argparse

from waved.cli.follow import Follower
from waved.client.connection import Connection
from waved_protocol.errors import WavedError


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("job", type=int, metavar="ID", help="the job's number")
    parser.add_argument("-f", "--follow", action="store_true", help="go on until the job ends")
    parser.add_argument("--stderr", action="store_true", help="print its stderr, on stdout")
    parser.add_argument("--attempt", type=int, default=0, metavar="N", help="default: the latest")


def run(args: argparse.Namespace) -> int:
    stdout, stderr = (None, 1) if args.stderr else (1, 2 if args.follow else None)
    follower = Follower(Connection(), args.job, stdout, stderr, args.attempt)
    job = follower.follow() if args.follow else follower.copy()
    if args.attempt > job["attempt"]:
        raise WavedError("not_found", f"job {args.job} has had {job['attempt']} attempts")
    return 0

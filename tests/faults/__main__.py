"""Put a private waved under faults or load, print a JSON report, and fail on any violation."""

import argparse
import json
import math
import signal
import sys

from tests.faults.crowd import crowd
from tests.faults.disk import enter_namespace
from tests.faults.hosts import HOSTS
from tests.faults.soak import soak
from tests.faults.storm import FAULTS, storm


def parse():
    parser = argparse.ArgumentParser(prog="python -m tests.faults", description=__doc__)
    trials = parser.add_subparsers(dest="trial", required=True)
    stormy = trials.add_parser("storm", help="jobs and events under random faults")
    steady = trials.add_parser("soak", help="steady traffic; nothing may grow")
    for trial in (stormy, steady):
        trial.add_argument("--on", choices=HOSTS, default="local", help="the terminal")
        trial.add_argument("--seed", type=int, default=1)
    stormy.add_argument("--kills", type=int, default=1000, help="of the daemon")
    stormy.add_argument("--rounds", type=int, help="of the other faults; default: 1 per 10 kills")
    stormy.add_argument("--without", nargs="+", choices=FAULTS, default=[], metavar="FAULT")
    stormy.add_argument("--minutes", type=float, default=60, help="when to give up")
    stormy.epilog = f"faults: {', '.join(FAULTS)}"
    steady.add_argument("--minutes", type=float, default=30)
    crowded = trials.add_parser("crowd", help="many subscribers, some of them silent")
    crowded.add_argument("--subscribers", type=int, default=1000)
    crowded.add_argument("--silent", type=int, default=200)
    return parser.parse_args()


def main():
    args = parse()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if args.trial == "crowd":
        report = crowd(args.subscribers, args.silent)
    elif args.trial == "soak":
        report = soak(args.on, args.seed, args.minutes)
    else:
        on_small_disk = "fill_disk" not in args.without and enter_namespace()
        rounds = args.rounds or math.ceil(args.kills / 10)
        report = storm(
            args.on, args.seed, args.kills, rounds, args.without, args.minutes, on_small_disk
        )
    print(json.dumps(report, indent=2))
    return bool(report["violations"])


sys.exit(main())

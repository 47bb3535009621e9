"""Change how many jobs a queue runs at once.

The change survives restarts, and holds until the configuration gives that queue a new number.
"""

import argparse

from waved.client.connection import Connection


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("slots", type=int, metavar="N", help="from 1 to 1024")
    parser.add_argument("--queue", metavar="NAME", help="default: `default`")


def run(args: argparse.Namespace) -> int:
    Connection().request("set_queue", queue=args.queue, slots=args.slots)
    return 0

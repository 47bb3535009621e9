"""Queue a command, and print the job's number.

build=$(wavectl submit -- make)
wavectl submit --after "$build" --label night -c 'make test'
"""

import argparse

from waved.cli.options import add_command, add_json
from waved.cli.output import print_json
from waved.cli.submission import submit
from waved.client.connection import Connection


def configure(parser: argparse.ArgumentParser) -> None:
    add_command(parser)
    add_json(parser)


def run(args: argparse.Namespace) -> int:
    job = submit(Connection(autostart=True), args)
    print_json(job if args.json else job["id"])
    return 0

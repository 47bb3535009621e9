"""Put a `custom` event on the stream, and print its seq.

wavectl publish deploy '{"env": "prod"}'
"""

import argparse

from waved.cli.options import add_json, add_key, json_argument
from waved.cli.output import print_json
from waved.client import wire
from waved.client.connection import Connection


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME", help="the event's name")
    parser.add_argument("data", nargs="?", default="null", metavar="JSON", help="`-` reads stdin")
    add_key(parser, "a repeated key publishes nothing, and prints the first event's seq")
    add_json(parser)


def run(args: argparse.Namespace) -> int:
    events = [{"name": args.name, "data": json_argument(args.data)}]
    key = args.key or wire.new_key()
    cursor = Connection(autostart=True).request("publish", events=events, key=key)
    print_json(cursor if args.json else cursor["seq"])
    return 0

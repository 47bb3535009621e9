"""Show a job's record."""

import argparse
import shlex
import time
from collections.abc import Iterator

from waved.cli.options import add_json
from waved.cli.output import print_json, print_table
from waved.client.connection import Connection
from waved_protocol.units import format_duration, format_size


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("job", type=int, metavar="ID", help="the job's number")
    add_json(parser)


def run(args: argparse.Namespace) -> int:
    job = Connection().request("show", job=args.job)
    if args.json:
        print_json(job)
    else:
        job["argv"] = shlex.join(job["argv"])
        print_table(("", ""), _rows(job, ""))
    return 0


def _rows(record: dict[str, object], prefix: str) -> Iterator[tuple[str, object]]:
    for name, value in record.items():
        for item in value if isinstance(value, list) else [value]:
            if isinstance(item, dict):
                yield from _rows(item, "" if name == "delegation" else f"{prefix}{name}.")
            elif item is not None and item != "" and (item is not False or prefix):
                yield prefix + name, _in_words(name, item)


def _in_words(name: str, value: object) -> object:
    if isinstance(value, int | float):
        if name.endswith("_at"):
            return time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(value / 1000))
        if name.endswith("_bytes"):
            return format_size(value)
        if name in ("duration", "timeout"):
            return format_duration(value)
    return value

"""Let paused queues start jobs again."""

import argparse

from waved.cli.commands import pause

configure = pause.configure


def run(args: argparse.Namespace) -> int:
    return pause.run(args, paused=False)

"""Read the configuration again, as SIGHUP does. A bad file changes nothing."""

import argparse

from waved.client.connection import Connection


def configure(parser: argparse.ArgumentParser) -> None:
    pass


def run(args: argparse.Namespace) -> int:
    Connection().request("reload")
    return 0

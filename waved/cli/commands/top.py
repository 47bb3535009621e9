"""Watch queues, jobs, waves, panes and events, live.

up, down   select             enter  follow the job's output    /    filter the panel
tab, 1-4   choose a panel     c, r   cancel, retry              esc  back, or clear
z          zoom the panel     p      jump to the pane           q    quit
"""

import argparse
import importlib.util
import os
import shlex
import sys
from contextlib import closing

from waved.cli.whereabouts import introduce
from waved.client.connection import Connection
from waved_protocol.errors import WavedError


def configure(parser: argparse.ArgumentParser) -> None:
    pass


def run(args: argparse.Namespace) -> int:
    if importlib.util.find_spec("textual") is None:
        install = f"{shlex.quote(sys.executable)} -m pip install textual"
        raise WavedError("unavailable", f"`top` needs Textual; install it with `{install}`")
    if not (os.isatty(0) and os.isatty(1)):
        message = "`top` needs a terminal; for a pipe, use `events` or `status --json --follow`"
        raise WavedError("bad_request", message)
    with closing(Connection(autostart=True)) as daemon:
        daemon.request("status")
        introduce(daemon)
    from waved.top.app import Top

    # Textual draws on stderr, which may have been redirected.
    os.dup2(1, 2)
    app = Top()
    app.run()
    return app.return_code or 0

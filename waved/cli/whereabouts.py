"""Lets the daemon find the terminal that this command runs in."""

import os

from waved.client.connection import Connection


def introduce(daemon: Connection) -> None:
    """For commands that only look, so that they show this terminal with no configuration."""
    if any(name.startswith(("TMUX", "WAVETERM", "DANTETERM")) for name in os.environ):
        daemon.request("introduce", env=dict(os.environ))

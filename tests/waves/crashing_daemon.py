"""The daemon, killed at its first commit of a wave's step: `before` that commit, or `after`."""

import os
import signal
import sys

from waved.bus.bus import Bus
from waved.daemon.main import main
from waved.store.journal import Journal

moment = sys.argv.pop()
emit, flush = Bus.emit, Journal.flush
stepped = False


def die():
    os.kill(os.getpid(), signal.SIGKILL)


def noting_emit(bus, event_type, **fields):
    global stepped
    stepped |= event_type.startswith("wave_")
    emit(bus, event_type, **fields)


def fatal_flush(journal):
    if stepped and moment == "before":
        die()
    if stepped:
        # Ahead of the replies and dispatches that wait for this commit.
        journal.writers.insert(0, type("Last", (), {"write": id, "committed": die}))
    flush(journal)


Bus.emit, Journal.flush = noting_emit, fatal_flush
sys.exit(main())

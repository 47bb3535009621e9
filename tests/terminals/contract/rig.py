"""How a back end joins the contract suite: tests/terminals/KIND/rig.py defines `RIG`."""

from abc import ABC, abstractmethod


def only_with(*abilities):
    """Leave a test out for the rigs that lack any of these."""

    def mark(test):
        test.abilities = abilities
        return test

    return mark


class Rig(ABC):
    """One private terminal with one session, which holds one tab with one shell.

    The suite makes one for each shell, points a daemon at it, and then acts only as a client.
    """

    kind: str
    """Also the terminal's name in `config`."""

    session: str

    lacks = frozenset()
    """What it cannot do. The suite expects `unsupported` for each, except those marked *.

    events*, exit_codes*, cursor*, background* (opening without the focus), last_command, send,
    signal, signal_any (beyond `SIGNAL_KEYS`), wait, open, open_argv, close, target, position
    (left and up), size, tabs, tab_create, tab_name, tab_rename, tab_move, tab_delete, actions,
    focus, this*.
    """

    @abstractmethod
    def __init__(self, folder, env):
        """Start the terminal with exactly the environment `env`, or skip if it is not installed.

        `folder` is empty and has a short path. `env["SHELL"]` is the shell for its panes; the rc
        files under `env["HOME"]` load waved's shell integration.
        """

    @property
    @abstractmethod
    def config(self):
        """TOML for `[terminals.KIND]`."""

    @property
    @abstractmethod
    def inside(self):
        """The variables that a caller in the first pane has. Sent with every request."""

    @abstractmethod
    def close(self):
        """End the terminal and every process in it. The daemon has stopped by now."""

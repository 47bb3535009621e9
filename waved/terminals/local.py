"""Headless runners: the terminal that needs nothing installed."""

from asyncio.subprocess import DEVNULL
from collections.abc import Sequence

from waved.core.descriptors import STARTING_LIMIT, start_process
from waved.terminals.base import Placement, Terminal, TerminalConfig
from waved_protocol.messages.daemon import TerminalStatus


class LocalConfig(TerminalConfig, tag="local", frozen=True):
    pass


class Local(Terminal):
    config_type = LocalConfig
    implied_name = "local"
    linger = linger_after_failure = 600.0

    def status(self) -> TerminalStatus:
        return TerminalStatus(name=self.name, kind="local", connected=True)

    async def start_runner(self, argv: Sequence[str], placement: Placement) -> None:
        # Through a shell that exits at once, so that the runner is no child of the daemon's.
        shell = await start_process(
            *("/bin/sh", "-c", f'ulimit -Sn {STARTING_LIMIT}; "$@" &', "sh", *argv),
            stdin=DEVNULL,
            stdout=DEVNULL,
            stderr=DEVNULL,
            start_new_session=True,
        )
        await shell.wait()


TERMINAL = Local

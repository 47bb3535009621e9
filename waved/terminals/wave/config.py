"""Settings of a Wave terminal, and the seat in it that a caller's environment describes."""

from dataclasses import dataclass, field
from typing import Self

from waved.terminals.base import Caller, TerminalConfig


class WaveConfig(TerminalConfig, tag="wave", frozen=True):
    program: str = "wsh"
    """A path, or a name to find as the caller would."""
    prefix: str = "WAVETERM"
    """What the names of this build's environment variables start with."""


KNOWN_BUILDS = (WaveConfig(), WaveConfig(program="dsh", prefix="DANTETERM"))


@dataclass(frozen=True)
class Seat:
    """A token, and where in Wave its bearer sits."""

    token: str = field(repr=False)
    block: str
    tab: str
    workspace: str
    connection: str
    """The SSH or WSL connection that leads from Wave to this machine; empty if Wave runs here."""
    search_path: str

    @classmethod
    def of(cls, caller: Caller, config: WaveConfig) -> Self | None:
        def variable(name: str) -> str:
            return caller.env.get(f"{config.prefix}_{name}", "")

        if not variable("JWT"):
            return None
        return cls(
            token=variable("JWT"),
            block=variable("BLOCKID"),
            tab=variable("TABID"),
            workspace=variable("WORKSPACEID"),
            connection=variable("CONN"),
            # Wave's startup files for bash and zsh put this folder on PATH and unset the variable.
            search_path=":".join(filter(None, (variable("WSHBINDIR"), caller.env.get("PATH")))),
        )

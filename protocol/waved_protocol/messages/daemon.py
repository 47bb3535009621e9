"""Requests about the daemon itself."""

from typing import Any, Literal

from msgspec import Struct

from waved_protocol.messages.base import Done, Request


class QueueStatus(Struct, kw_only=True):
    name: str
    slots: int
    paused: bool
    queued: int
    running: int


class TerminalStatus(Struct, kw_only=True):
    name: str
    kind: str
    connected: bool
    sessions: list[str] = []
    problem: str | None = None


class Snapshot(Struct, kw_only=True):
    seq: int
    """Subscribe from here to see every later change."""
    version: str
    protocol: int
    pid: int
    started_at: int
    socket: str
    state_dir: str
    queues: list[QueueStatus]
    jobs: dict[str, int]
    """Stored jobs, counted by state."""
    terminals: list[TerminalStatus]
    subscribers: int
    notices: list[str]
    """What holds work back right now, such as a full disk or an agent's usage limit."""
    features: dict[str, Any]
    """The state of delegation, waves and rules, each under its name."""


class Status(Request[Snapshot], tag="status"):
    pass


class Introduce(Request[Done], tag="introduce", kw_only=True):
    """Have the daemon attach to the terminal that the caller sits in, as a submit would."""

    env: dict[str, str]


class Finding(Struct):
    level: Literal["ok", "warning", "problem"]
    subject: str
    message: str
    mend: str | None = None


class Diagnosis(Struct):
    findings: list[Finding]


class Diagnose(Request[Diagnosis], tag="diagnose"):
    """What the daemon can tell about its storage, configuration and terminals."""


class Reload(Request[Done], tag="reload"):
    """Read the configuration again. A bad one is an error and changes nothing."""


class Shutdown(Request[Done], tag="shutdown"):
    """Stop the daemon. Running jobs go on, and queued ones wait for the next daemon."""


class HandoverResult(Struct):
    stopping: bool


class HandOver(Request[HandoverResult], tag="hand_over", kw_only=True):
    """Sent by a client that can start a daemon: stop if one started by the caller would do better.

    That holds once the state directory is gone. For an autostarted daemon it also holds if its
    installation is gone, or if it cannot reach the caller's niceness or hard resource limits.
    """

    state_dir: str
    config: str
    """The paths that the caller's daemon would use. Only a daemon with the same is replaced."""

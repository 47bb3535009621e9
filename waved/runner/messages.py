"""What the daemon and a runner say to each other, as JSON lines on a private socket.

A runner outlives upgrades of the daemon, so fields may be added, with defaults, and never
change their meaning. Anything else needs a new `VERSION`.
"""

import os
from typing import Any, Literal

from msgspec import Struct

import waved
from waved.core.process_limits import ProcessLimits

VERSION = 1
RUNNER_SOCKET = "runners.sock"
RUNNER_LOG = "runners.log"
RENEW_EXIT_CODE = 75
"""Asks the launcher for a fresh runner in the same pane."""

Ending = Literal["succeeded", "failed", "timed_out", "cancelled", "lost"]
StdinState = Literal["none", "complete", "streaming", "overflowed"]
Next = Literal["idle", "kept", "renewing"]


def installed_build() -> str:
    """Changes whenever waved is installed again, whatever its version number."""
    try:
        return f"{waved.__file__}:{os.stat(waved.__file__).st_ctime_ns}"
    except OSError:
        return ""


class Outcome(Struct, kw_only=True, omit_defaults=True):
    ending: Ending
    exit_code: int | None = None
    signal: int | None = None
    reason: str | None = None
    stdout_bytes: int = 0
    stderr_bytes: int = 0
    duration: float | None = None
    finished_at: int | None = None


class Message(Struct, tag=True, kw_only=True, omit_defaults=True):
    pass


class Progress(Message):
    stdout_bytes: int
    stderr_bytes: int
    report: dict[str, Any] = {}
    stdin_bytes: int | None = None
    """How much of a streamed input the job has been given."""


class Ended(Message):
    job: int
    attempt: int
    outcome: Outcome
    report: dict[str, Any] = {}
    next: Next = "idle"


class Declined(Message):
    """The runner could not claim the attempt for lack of disk space, so nothing has run."""


class Released(Message):
    """The user is done with a kept pane."""

    next: Next


class Hello(Message):
    version: int
    build: str
    runner: str
    pid: int
    pane_variables: dict[str, str]
    kept: bool = False
    running: Progress | None = None
    ended: Ended | None = None
    """Its latest attempt, in case the last daemon did not record it."""


class Welcome(Message):
    outdated: bool
    linger: float | None
    alternate_screen: bool
    pane_variables: dict[str, str]


class Run(Message):
    job: int
    attempt: int
    title: str
    argv: list[str]
    cwd: str
    umask: int
    environment_path: str
    socket: str
    stem: str
    output_limit: int
    kill_grace: float
    stdin: StdinState = "none"
    stdin_path: str = ""
    timeout: float | None = None
    keep: bool = False
    tty: bool = False
    quiet_for: float | None = None
    state_prefix: str = ""
    """What `stem` starts with that names the state directory, with its final slash."""
    limits: ProcessLimits | None = None
    """`None` leaves the job with the runner's own."""
    driver: str | None = None
    payload: dict[str, Any] = {}


class Stop(Message):
    job: int
    reason: str


class Input(Message):
    """The job's input file has grown, or its state has changed."""

    job: int
    state: StdinState


class Retire(Message):
    """Exit, once idle."""


FromRunner = Hello | Progress | Ended | Declined | Released
FromDaemon = Welcome | Run | Stop | Input | Retire

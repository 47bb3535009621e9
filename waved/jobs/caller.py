"""What a job takes from the process that submits it, as the kernel reports that process."""

import os

from msgspec import Struct

from waved.core.clock import get_boot_id, get_uptime
from waved.core.process_limits import ProcessLimits, read_limits

# The index of `starttime` among the fields of /proc/PID/stat that follow the command's name.
_START_TIME_INDEX = 19


class CallerProcess(Struct, frozen=True):
    limits: ProcessLimits | None = None
    session: str | None = None
    """`BOOT:SESSION_ID:UPTIME`, which sorts by time within one process session."""


NO_CALLER = CallerProcess()


def inspect_caller(pid: int) -> CallerProcess:
    return CallerProcess(read_limits(pid), get_session_mark(pid))


def get_session_mark(pid: int) -> str | None:
    """`None` if the process has exited, or is outside this PID namespace (`pid` 0)."""
    session_id = _get_session_id(pid)
    return None if session_id is None else _format_mark(session_id, get_uptime().milliseconds)


def get_session_range(pid: int) -> tuple[str, str]:
    """The lowest and highest mark that the session of `pid` can have given to a job.

    The range starts with the session's leader, because session ids are reused.
    """
    session_id = _get_session_id(pid)
    if session_id is None:
        return "", ""
    return _format_mark(session_id, _read_start_ms(session_id)), _format_mark(
        session_id, 10**13 - 1
    )


def _get_session_id(pid: int) -> int | None:
    try:
        return os.getsid(pid) if pid else None
    except ProcessLookupError:
        return None


def _read_start_ms(pid: int) -> int:
    """The uptime at which a process started, or 0 if it has exited."""
    try:
        with open(f"/proc/{pid}/stat", "rb") as file:
            fields = file.read().rpartition(b")")[2].split()
    except FileNotFoundError, ProcessLookupError, PermissionError:
        return 0
    return int(fields[_START_TIME_INDEX]) * 1000 // os.sysconf("SC_CLK_TCK")


def _format_mark(session_id: int, uptime_ms: int) -> str:
    return f"{get_boot_id()}:{session_id}:{uptime_ms:013d}"

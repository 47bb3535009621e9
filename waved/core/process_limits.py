"""A process's niceness and resource limits, which a job takes from its caller."""

import functools
import math
import os
import resource
from contextlib import suppress

import psutil
from msgspec import Struct

UNLIMITED = -1
DEFAULT_STACK_BYTES = 8 * 1024 * 1024
_UNLIMITED_BY_DEFAULT = (
    resource.RLIMIT_FSIZE,
    resource.RLIMIT_CPU,
    resource.RLIMIT_DATA,
    resource.RLIMIT_RSS,
    resource.RLIMIT_AS,
)
# The width of the column of names in /proc/PID/limits.
_NAME_COLUMN_WIDTH = 26
_MAX_TABLE_BYTES = 4096


class ProcessLimits(Struct, frozen=True, array_like=True, cache_hash=True):
    niceness: int
    resources: tuple[tuple[int, int], ...]
    """The soft and the hard limit of each resource, indexed by its `RLIMIT_*` number."""

    def is_stricter_than(self, other: ProcessLimits) -> bool:
        """Compares what an unprivileged process cannot raise, the most harmful limit first.

        The order is total, so that two callers cannot replace each other's daemon for ever.
        """
        return self._list_ceilings() < other._list_ceilings()

    def _list_ceilings(self) -> list[float]:
        hard_limits = [math.inf if hard == UNLIMITED else hard for _, hard in self.resources]
        most_harmful = (hard_limits[number] for number in _UNLIMITED_BY_DEFAULT)
        # An autostarted daemon never stays below niceness 0.
        return [*most_harmful, -max(self.niceness, 0), *hard_limits]


def read_limits(pid: int) -> ProcessLimits | None:
    """`None` if the process has exited, or is outside this PID namespace (`pid` 0)."""
    try:
        # Unlike prlimit(2), this file is readable when the process has another group id.
        with open(f"/proc/{pid}/limits", "rb", buffering=0) as file:
            table = file.read(_MAX_TABLE_BYTES)
        niceness = os.getpriority(os.PRIO_PROCESS, pid)
    except FileNotFoundError, ProcessLookupError, PermissionError:
        return None
    return _parse_limits(niceness, table) if table else None


@functools.lru_cache(maxsize=64)
def _parse_limits(niceness: int, table: bytes) -> ProcessLimits:
    rows = (line[_NAME_COLUMN_WIDTH:].split() for line in table.splitlines()[1:])
    return ProcessLimits(niceness, tuple((_parse_value(r[0]), _parse_value(r[1])) for r in rows))


def _parse_value(text: bytes) -> int:
    return UNLIMITED if text == b"unlimited" else int(text)


@functools.lru_cache(maxsize=64)
def intern_limits(limits: ProcessLimits | None) -> ProcessLimits | None:
    """One object for equal limits, so that a long queue does not hold a copy for each job."""
    return limits


def has_stricter_limits(pid: int, other_pid: int) -> bool:
    """False if the limits of either process cannot be read."""
    limits, other_limits = read_limits(pid), read_limits(other_pid)
    return bool(limits and other_limits and limits.is_stricter_than(other_limits))


def get_max_file_bytes() -> int | None:
    """This process's limit on the size of a file, if it has one."""
    limit, _ = resource.getrlimit(resource.RLIMIT_FSIZE)
    return None if limit == resource.RLIM_INFINITY else limit


def apply_limits(limits: ProcessLimits) -> None:
    """Give this process `limits`, as far as the kernel allows."""
    _set_niceness(limits.niceness)
    for number, (soft, hard) in enumerate(limits.resources):
        _set_limit(number, soft, hard)


def reset_inherited_limits() -> None:
    """Undo `nice`, `ionice` and `ulimit` of the parent process, as far as the kernel allows."""
    _set_niceness(0)
    with suppress(psutil.Error, OSError):
        psutil.Process().ionice(psutil.IOPRIO_CLASS_NONE)
    for number in _UNLIMITED_BY_DEFAULT:
        _set_limit(number, UNLIMITED, UNLIMITED)
    _, max_processes = resource.getrlimit(resource.RLIMIT_NPROC)
    resource.setrlimit(resource.RLIMIT_NPROC, (max_processes, max_processes))
    if 0 <= resource.getrlimit(resource.RLIMIT_STACK)[0] < DEFAULT_STACK_BYTES:
        _set_limit(resource.RLIMIT_STACK, DEFAULT_STACK_BYTES, UNLIMITED)


def _set_niceness(niceness: int) -> None:
    try:
        os.setpriority(os.PRIO_PROCESS, 0, niceness)
    except PermissionError:
        lowest_permitted = 20 - resource.getrlimit(resource.RLIMIT_NICE)[0]
        if niceness < lowest_permitted < os.getpriority(os.PRIO_PROCESS, 0):
            os.setpriority(os.PRIO_PROCESS, 0, lowest_permitted)


def _set_limit(number: int, soft: int, hard: int) -> None:
    values = [resource.RLIM_INFINITY if value == UNLIMITED else value for value in (soft, hard)]
    try:
        resource.setrlimit(number, (values[0], values[1]))
    except ValueError, PermissionError:
        # Raising a hard limit needs a privilege.
        _, ceiling = resource.getrlimit(number)
        resource.setrlimit(number, (ceiling if soft == UNLIMITED else min(soft, ceiling), ceiling))

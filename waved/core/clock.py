"""The wall clock, and deadlines that do not move when that clock is set back."""

import functools
import time
from pathlib import Path

from msgspec import Struct


class Uptime(Struct, frozen=True, array_like=True, gc=False):
    """A time on the kernel's boot clock, which counts suspend and cannot be set."""

    boot_id: str
    milliseconds: int


def now_ms() -> int:
    return time.time_ns() // 1_000_000


@functools.cache
def get_boot_id() -> str:
    return Path("/proc/sys/kernel/random/boot_id").read_text()[:8]


def get_uptime(offset_seconds: float = 0) -> Uptime:
    seconds = time.clock_gettime(time.CLOCK_BOOTTIME) + offset_seconds
    return Uptime(get_boot_id(), round(seconds * 1000))


def get_remaining_seconds(deadline_ms: int, uptime_deadline: Uptime | None) -> float:
    """The time until a deadline that is given on both clocks, by the one that reaches it first.

    After a reboot, only `deadline_ms` (Unix milliseconds) still has a meaning.
    """
    remaining_ms = deadline_ms - now_ms()
    if uptime_deadline and uptime_deadline.boot_id == get_boot_id():
        remaining_ms = min(remaining_ms, uptime_deadline.milliseconds - get_uptime().milliseconds)
    return remaining_ms / 1000

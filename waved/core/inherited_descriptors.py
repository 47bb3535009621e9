"""Descriptors that a process inherits. Standard library only, because the keeper imports this."""

import os
from contextlib import suppress


def close_descriptors_from(first: int) -> None:
    """Not `os.closerange`: on builds without `close_range(2)` it tries every number."""
    for descriptor in map(int, os.listdir("/dev/fd")):
        if descriptor >= first:
            # The listing includes the directory's own descriptor, which is closed by now.
            with suppress(OSError):
                os.close(descriptor)

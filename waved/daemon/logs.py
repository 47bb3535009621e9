"""Log lines: readable on a terminal, JSON anywhere else."""

import sys
from contextlib import suppress

import structlog
from structlog.typing import Processor


class _Stderr:
    """A logger that survives its file's disk being full."""

    def write(self, line: str) -> None:
        with suppress(OSError):
            print(line, file=sys.stderr, flush=True)

    debug = info = warning = error = critical = write


def configure_logging(level: str) -> None:
    rendering: list[Processor]
    if sys.stderr.isatty():
        rendering = [
            structlog.processors.TimeStamper("%H:%M:%S", utc=False),
            # Rich tracebacks would show local variables, and so environments and passwords.
            structlog.dev.ConsoleRenderer(
                repr_native_str=True, exception_formatter=structlog.dev.plain_traceback
            ),
        ]
    else:
        rendering = [
            structlog.processors.TimeStamper("iso"),
            structlog.processors.format_exc_info,
            structlog.processors.JSONRenderer(),
        ]
    structlog.configure(
        processors=[structlog.processors.add_log_level, *rendering],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=lambda *_: _Stderr(),
    )

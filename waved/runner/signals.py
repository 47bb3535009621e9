"""The runner's signal dispositions, none of which may reach a job."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager

HANDLED_SIGNALS = frozenset(
    {signal.SIGCHLD, signal.SIGINT, signal.SIGQUIT, signal.SIGHUP, signal.SIGTERM, signal.SIGWINCH}
)
JOB_CONTROL_SIGNALS = frozenset({signal.SIGTSTP, signal.SIGTTIN, signal.SIGTTOU})
# Python ignores the last two, and `subprocess` restores them in its children.
_UNCHANGED_SIGNALS = frozenset({signal.SIGKILL, signal.SIGSTOP, signal.SIGPIPE, signal.SIGXFSZ})


def install_signal_handlers(wakeup_fd: int) -> None:
    """Replace the inherited dispositions and mask. Handled signals are written to `wakeup_fd`."""
    signal.set_wakeup_fd(wakeup_fd, warn_on_full_buffer=False)
    for number in signal.valid_signals() - _UNCHANGED_SIGNALS:
        if number in HANDLED_SIGNALS:
            signal.signal(number, _on_signal)
        else:
            signal.signal(
                number, signal.SIG_IGN if number in JOB_CONTROL_SIGNALS else signal.SIG_DFL
            )
    signal.pthread_sigmask(signal.SIG_SETMASK, ())


def restore_default_signals() -> None:
    """Undo `install_signal_handlers` in a forked child."""
    signal.set_wakeup_fd(-1)
    for number in HANDLED_SIGNALS | JOB_CONTROL_SIGNALS:
        signal.signal(number, signal.SIG_DFL)


@contextmanager
def handle_job_control_signals() -> Iterator[None]:
    """`exec` resets a handled signal to its default, but keeps an ignored one ignored."""
    for number in JOB_CONTROL_SIGNALS:
        signal.signal(number, _on_signal)
    try:
        yield
    finally:
        for number in JOB_CONTROL_SIGNALS:
            signal.signal(number, signal.SIG_IGN)


def _on_signal(*_: object) -> None:
    """The event loop reads the signal's number from the wakeup descriptor."""

"""Starts a job's first process: its command, or a driver in a fork of the runner."""

import errno
import fcntl
import importlib
import os
import shutil
import subprocess
import sys
import termios
import traceback
from collections.abc import Mapping, Sequence
from functools import partial
from typing import NoReturn

from waved.core.inherited_descriptors import close_descriptors_from
from waved.core.process_limits import apply_limits, read_limits
from waved.runner.driver import Driver, DriverContext
from waved.runner.messages import Run
from waved.runner.signals import handle_job_control_signals, restore_default_signals
from waved_protocol.text import printable

DRIVERS: dict[str, Driver] = {
    name: importlib.import_module(module).run for name, module in [("agent", "waved.agents.driver")]
}
_RUNNER_LIMITS = read_limits(os.getpid())
CANNOT_START, NOT_FOUND = 126, 127


class CannotStart(Exception):
    def __init__(self, exit_code: int, reason: str) -> None:
        self.exit_code = exit_code
        self.reason = printable(reason, 1000)


def format_exception(error: BaseException) -> str:
    return printable(f"{type(error).__name__}: {error}", 1000)


def spawn(run: Run, env: Mapping[str, str], descriptors: Sequence[int], home: int) -> int:
    """Start the job in a session of its own, with `descriptors` as its 0, 1, 2 and so on.

    `home` is the runner's own folder, which it returns to.
    """
    try:
        os.chdir(run.cwd)
    except OSError as error:
        raise CannotStart(CANNOT_START, f"cannot enter {run.cwd}: {error.strerror}") from None
    umask = os.umask(run.umask)
    try:
        if run.driver is None:
            return _spawn_command(run, run.argv, env, descriptors)
        return os.fork() or _become_driver(run, env, descriptors)
    except OSError as error:
        if error.errno == errno.ENOENT:
            raise CannotStart(NOT_FOUND, f"{run.argv[0]}: program not found") from None
        raise CannotStart(CANNOT_START, f"cannot start {run.argv[0]}: {error.strerror}") from None
    finally:
        os.umask(umask)
        os.fchdir(home)


def _spawn_command(
    run: Run, argv: list[str], env: Mapping[str, str], descriptors: Sequence[int]
) -> int:
    stdin, stdout, stderr = descriptors
    # The search in `Popen` would skip a script without `#!` in favour of a later match.
    program = shutil.which(argv[0], path=env.get("PATH", os.defpath)) or argv[0]
    needs_preparation = run.tty or run.limits not in (None, _RUNNER_LIMITS)
    try:
        with handle_job_control_signals():
            process = subprocess.Popen(
                argv,
                executable=program,
                env=env,
                stdin=stdin,
                stdout=stdout,
                stderr=stderr,
                # The runner's other descriptors are all close-on-exec.
                close_fds=False,
                start_new_session=True,
                # A `preexec_fn` costs a full `fork` in place of `vfork`.
                preexec_fn=partial(_prepare_child, run) if needs_preparation else None,
            )
        # The runner reaps all its children, so the finalizer of `Popen` must not wait for this one.
        process.returncode = 0
        return process.pid
    except OSError as error:
        if error.errno != errno.ENOEXEC or argv is not run.argv:
            raise
    # A script without `#!`: a shell runs those itself.
    return _spawn_command(run, ["/bin/sh", "-c", '"$0" "$@"', program, *argv[1:]], env, descriptors)


def _prepare_child(run: Run) -> None:
    """Runs in the job's first process, once that has its session and standard streams."""
    try:
        if run.tty:
            fcntl.ioctl(0, termios.TIOCSCTTY, 0)
        if run.limits:
            apply_limits(run.limits)
    except Exception as error:
        # `subprocess` would drop the cause.
        message = f"waved: cannot set the job's terminal or limits: {format_exception(error)}\n"
        os.write(2, message.encode())
        os._exit(CANNOT_START)


def _become_driver(run: Run, env: Mapping[str, str], descriptors: Sequence[int]) -> NoReturn:
    exit_code = 1
    context = DriverContext(
        run.job, run.attempt, run.payload, run.stem, run.output_limit, run.stdin_path
    )
    has_report_channel = False
    try:
        os.setsid()
        restore_default_signals()
        for target, source in enumerate(descriptors):
            os.dup2(source, target, inheritable=target < 3)
        has_report_channel = True
        close_descriptors_from(len(descriptors))
        _prepare_child(run)
        os.environ.clear()
        os.environ.update(env)
        assert run.driver is not None
        exit_code = DRIVERS[run.driver](context)
    except BaseException as error:
        if has_report_channel:
            context.report(reason=f"the job's driver raised {format_exception(error)}")
        traceback.print_exc()
    finally:
        try:
            sys.stdout.flush()
            sys.stderr.flush()
        finally:
            os._exit(exit_code)

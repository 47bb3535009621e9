"""The script that a terminal is asked to run: the one command line that is ever typed."""

import os
import shlex
import sys
from contextlib import suppress
from pathlib import Path

import waved
from waved.core.files import read_last_line, replace_file
from waved.runner.marker import MARKERS
from waved.runner.messages import RENEW_EXIT_CODE, RUNNER_LOG
from waved.terminals.program import run_program
from waved_protocol.text import printable

LAUNCHER = "runner"
IMPORT_TIMEOUT_SECONDS = 30


def write_launcher(state_dir: Path) -> str:
    """The script stays the pane's process, so that a runner can be replaced without closing it."""
    path = state_dir / LAUNCHER
    python_path = shlex.quote(os.environ.get("PYTHONPATH", ""))
    python = shlex.quote(sys.executable)
    script = f"""#!/bin/sh
trap : INT QUIT
trap '' TSTP
cd {shlex.quote(str(state_dir))} || exit
unset PYTHONHOME
PYTHONPATH={python_path} {python} -P -X utf8 -m waved.runner "$1" 2>>{RUNNER_LOG}
status=$?
[ $status = {RENEW_EXIT_CODE} ] && exec "$0" "$1"
[ $status -gt 0 ] && [ $status -lt 128 ] && : >"{MARKERS}/$1.failed"
exit 0
"""
    replace_file(path, os.fsencode(script), 0o700)
    return str(path)


def get_failure_path(state_dir: Path, runner_name: str) -> str:
    """The file that the launcher creates when its runner exits with an error."""
    return f"{state_dir}/{MARKERS}/{runner_name}.failed"


def describe_runner_error(state_dir: Path) -> str:
    log_path = state_dir / RUNNER_LOG
    return f"{printable(read_last_line(log_path), 500) or 'no error was logged'}; see {log_path}"


def find_installation_error() -> str | None:
    """Why no runner can start, if the installation that this daemon runs from is gone."""
    for path in (sys.executable, waved.__file__):
        if not os.access(path, os.F_OK):
            return (
                f"the daemon's installation was moved or removed: {path} does not exist; "
                "run `wavectl shutdown`, and `wavectl service install` again if you use the service"
            )
    return None


async def find_import_error() -> str | None:
    """The exception with which a new runner would fail to import its modules, if any."""
    argv = [sys.executable, "-P", "-c", "import waved.runner.runner"]
    env = {"PYTHONPATH": os.environ.get("PYTHONPATH", "")}
    with suppress(OSError):
        if (result := await run_program(argv, env, IMPORT_TIMEOUT_SECONDS)).returncode:
            return printable(result.stderr.decode(errors="replace").strip().rpartition("\n")[2])
    return None

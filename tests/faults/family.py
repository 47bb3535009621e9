"""The processes below this one. No fault is ever aimed at any other."""

import os
from contextlib import suppress

import psutil

from tests.support.waiting import alive
from waved.runner.processes import ATTEMPT_VARIABLE, descendants


def living():
    return [process for process in descendants() if alive(process.pid)]


def command_of(process):
    with suppress(psutil.Error):
        return process.cmdline()
    return []


def running_module(module):
    return [process for process in descendants() if module in command_of(process)]


def runners():
    """By name. A job looks like its runner until it has started, so parents come last and win."""
    commands = ((process, command_of(process)) for process in reversed(descendants()))
    return {argv[-1]: process for process, argv in commands if "waved.runner" in argv}


def of_jobs():
    found = []
    for process in living():
        with suppress(psutil.Error):
            found += [process] * (ATTEMPT_VARIABLE in process.environ())
    return found


def bury_orphans(spared):
    """Do init's duty for adopted processes. A `Popen` waits for `spared` and for `wavectl`."""
    for child in psutil.Process().children():
        with suppress(ChildProcessError, psutil.Error):
            if child.pid not in spared and child.name() != "wavectl":
                os.waitpid(child.pid, os.WNOHANG)

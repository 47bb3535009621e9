"""A small disk to fill: a tmpfs in a mount namespace that only this run can see."""

import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

SIZE = 256 * 1024**2
UNSHARE = ["unshare", "--map-root-user", "--mount"]
MOUNT = ["mount", "-t", "tmpfs", "-o", f"size={SIZE}", "tmpfs"]
OUTER_NAMESPACE = "WAVED_FAULTS_OUTER_NAMESPACE"


def can_mount():
    probe = [*UNSHARE, *MOUNT, os.path.dirname(__file__)]
    return shutil.which("unshare") and not subprocess.run(probe, capture_output=True).returncode


def enter_namespace():
    """Start this program again in a namespace of its own. False if the system allows none."""
    if OUTER_NAMESPACE in os.environ:
        return os.environ[OUTER_NAMESPACE] != os.readlink("/proc/self/ns/mnt")
    if can_mount():
        os.environ[OUTER_NAMESPACE] = os.readlink("/proc/self/ns/mnt")
        os.execvp(UNSHARE[0], [*UNSHARE, sys.executable, *sys.orig_argv[1:]])
    return False


class SmallDisk:
    def __init__(self, folder):
        assert shutil.disk_usage(folder).total == SIZE, f"{folder} is not the small disk"
        self.folder = folder
        self._filler = folder / "filler"

    def fill(self):
        with self._filler.open("ab", buffering=0) as filler:
            room = shutil.disk_usage(self.folder).free
            # In shrinking steps, since the daemon and the jobs are taking space too.
            while room >= 4096:
                try:
                    os.posix_fallocate(filler.fileno(), filler.seek(0, os.SEEK_END), room)
                except OSError:
                    room //= 2

    def free(self):
        self._filler.unlink()


@contextmanager
def small_disk(folder):
    """For a process that has entered its namespace."""
    folder.mkdir()
    subprocess.run([*MOUNT, folder], check=True)
    try:
        yield SmallDisk(folder)
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


def give_small_disk(sandbox):
    """Have the sandbox's daemons keep their state on a small disk, while this process stays out."""
    folder = sandbox.state.parent
    folder.mkdir()
    script = '"$@" && echo mounted && exec cat'
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    holder = sandbox.spawn([*UNSHARE, "sh", "-c", script, "sh", *MOUNT, folder], **pipes)
    assert holder.stdout.readline()
    sandbox.prefix = ["nsenter", "-t", holder.pid, "--user", "--mount", "--preserve-credentials"]
    return SmallDisk(Path(f"/proc/{holder.pid}/root{folder}"))

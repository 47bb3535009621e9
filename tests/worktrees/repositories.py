"""Real git repositories, and worktree jobs run by calling their driver step directly."""

import os
import subprocess
from contextlib import chdir, contextmanager
from pathlib import Path
from unittest import mock

import msgspec

from waved.runner.driver import DriverContext
from waved.worktrees.apply import ApplyOptions, apply
from waved.worktrees.driver import ORDER_KEY, Order, workspace
from waved.worktrees.git import Checkout
from waved.worktrees.work import Work
from waved_protocol.messages.worktree_record import Worktree

ENV = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
LINES = "".join(f"line {number}\n" for number in range(1, 21))


def git(folder, *arguments):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@localhost"]
    command = ["git", *identity, "-C", folder, *arguments]
    return os.fsdecode(subprocess.check_output(command, env=ENV)).removesuffix("\n")


def write(folder, files):
    for name, content in files.items():
        path = Path(folder, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(os.fsencode(content))


def edit(path, old, new):
    Path(path).write_text(Path(path).read_text().replace(f"{old}\n", f"{new}\n"))


def commit_all(folder):
    git(folder, "add", "--all")
    git(folder, "commit", "--quiet", "--allow-empty", "--message", "A commit")


def make_repository(folder, files=None):
    folder.mkdir(parents=True, exist_ok=True)
    git(folder, "init", "--quiet", "--template=", "--initial-branch=main")
    if files is not None:
        write(folder, files)
        commit_all(folder)
    return folder


def contents(folder):
    """Every file outside `.git`, with its mode and its bytes or its link."""
    return {
        str(path.relative_to(folder)): (
            path.lstat().st_mode,
            os.readlink(path) if path.is_symlink() else path.read_bytes(),
        )
        for path in Path(folder).rglob("*")
        if ".git" not in path.relative_to(folder).parts and (path.is_symlink() or path.is_file())
    }


class Silent(DriverContext):
    def report(self, **fields):
        self.payload["reported"] = fields["worktree"]


class Task:
    """The worktree of job `number`, taken from `source`."""

    def __init__(self, source, number=1, **order):
        self.number = number
        self.source = Checkout(str(source), ENV)
        self.path = source.parent / "worktrees" / str(number)
        self.record = Worktree(branch=f"waved/{number}", path=str(self.path), source=str(source))
        self.order = order

    @contextmanager
    def running(self, job=None):
        self.number = job or self.number
        payload = {ORDER_KEY: msgspec.to_builtins(Order(worktree=self.record, **self.order))}
        context = Silent(self.number, 1, payload, "", 0)
        with chdir(self.source.root), mock.patch.dict(os.environ, ENV, clear=True):
            try:
                with workspace(context) as place:
                    yield place
            finally:
                self.record = payload.get("reported", self.record)

    def writes(self, files):
        with self.running() as place:
            write(place.folder, files)
        return self

    def edits(self, old, new, job=None):
        with self.running(job=job):
            edit("a.txt", old, new)
        return self

    @property
    def work(self):
        return Work.of(self.record, self.source)

    def apply(self, **options):
        return apply(self.work, self.record.head, self.source, ApplyOptions(**options))

"""Runs git in one checkout. Everything here blocks: the daemon calls it from a thread."""

import fcntl
import os
import subprocess
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager

from msgspec import Struct

from waved_protocol.errors import WavedError

# Set for a caller that is itself a git hook or alias; they would aim git at the wrong checkout.
LOCATING_VARIABLES = frozenset(
    f"GIT_{name}"
    for name in ("DIR", "WORK_TREE", "COMMON_DIR", "INDEX_FILE", "PREFIX", "OBJECT_DIRECTORY")
)
_SETTINGS = (
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    "core.splitIndex=false",
    "core.safecrlf=false",
    "submodule.recurse=false",
    "advice.addEmbeddedRepo=false",
)
_GIT = ("git", *(word for setting in _SETTINGS for word in ("-c", setting)))
_OWN_IDENTITY = {
    f"GIT_{role}_{field}": value
    for role in ("AUTHOR", "COMMITTER")
    for field, value in (("NAME", "waved"), ("EMAIL", "waved@localhost"))
}


class GitError(WavedError):
    def __init__(self, message: str) -> None:
        super().__init__("git_failed", message)


def find_root(folder: str) -> str | None:
    """The top of the checkout that holds `folder`, found without starting git."""
    folder = os.path.realpath(folder)
    while not os.path.exists(os.path.join(folder, ".git")):
        folder, name = os.path.split(folder)
        if not name:
            return None
    return folder


def split_nul(output: bytes) -> list[str]:
    return os.fsdecode(output).split("\0")[:-1]


def join_nul(items: Iterable[str]) -> bytes:
    return os.fsencode("".join(f"{item}\0" for item in items))


@contextmanager
def locked(folder: str, operation: int = fcntl.LOCK_EX) -> Iterator[int]:
    """Take turns with other threads and processes. It leaves no file, and dies with its holder."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, operation)
        yield descriptor
    finally:
        os.close(descriptor)


class Checkout(Struct, frozen=True):
    """A working tree, and the environment and umask of the user on whose behalf git runs."""

    root: str
    env: Mapping[str, str]
    umask: int = 0o022
    index: str = ""
    """A private index to use in place of the checkout's own."""
    locks: tuple[int, ...] = ()
    """Git inherits these, so that they stay held if it outlives a daemon that was killed."""
    is_git_dir: bool = False
    """Whether `root` is a repository's own folder, which `safe.bareRepository` wants named."""

    @classmethod
    def find(cls, folder: str, env: Mapping[str, str], umask: int = 0o022) -> Checkout | None:
        root = find_root(folder)
        return cls(root, env, umask) if root else None

    def at(self, root: str) -> Checkout:
        return Checkout(root, self.env, self.umask)

    def path(self, relative: str) -> str:
        return os.path.join(self.root, relative)

    def start(
        self, *arguments: str, env: Mapping[str, str] | None = None
    ) -> subprocess.Popen[bytes]:
        variables = {key: value for key, value in self.env.items() if key not in LOCATING_VARIABLES}
        # The ceiling keeps git from falling back on a repository further up.
        variables |= {"GIT_CEILING_DIRECTORIES": os.path.dirname(self.root), "LC_ALL": "C"}
        if self.is_git_dir:
            variables["GIT_DIR"] = self.root
        if self.index:
            variables["GIT_INDEX_FILE"] = self.index
        try:
            return subprocess.Popen(
                [*_GIT, *arguments],
                cwd=self.root,
                env={**variables, **(env or {})},
                umask=self.umask,
                pass_fds=self.locks,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
            )
        except OSError as error:
            raise GitError(f"cannot run git: {error.filename}: {error.strerror}") from None

    def run(
        self,
        *arguments: str,
        feed: bytes = b"",
        env: Mapping[str, str] | None = None,
        accept: tuple[int, ...] = (0,),
    ) -> bytes:
        with self.start(*arguments, env=env) as process:
            output, errors = process.communicate(feed)
        if process.returncode not in accept:
            said = " ".join(os.fsdecode(errors).strip().splitlines()[:4])
            raise GitError(f"git {arguments[0]} failed in {self.root}: {said}")
        return output

    def line(self, *arguments: str) -> str:
        return os.fsdecode(self.run(*arguments)).removesuffix("\n")

    def resolve(self, revision: str) -> str | None:
        found = self.run("rev-parse", "--quiet", "--verify", revision, accept=(0, 1))
        return found.decode().strip() or None

    def same_files(self, one: str, other: str) -> bool:
        return len(set(self.line("rev-parse", f"{one}^{{tree}}", f"{other}^{{tree}}").split())) == 1

    def contains(self, commit: str, ancestor: str) -> bool:
        return not self.line("rev-list", "--max-count=1", ancestor, f"^{commit}", "--")

    def git_path(self, name: str) -> str:
        return self.line("rev-parse", "--path-format=absolute", "--git-path", name)

    def common_dir(self) -> str:
        return self.line("rev-parse", "--path-format=absolute", "--git-common-dir")

    def commit(self, tree: str, parents: Iterable[str], message: str, own: bool = True) -> str:
        """A commit that no hook sees and no key signs, made as waved or else as the user."""
        if not own and not self.run("var", "GIT_COMMITTER_IDENT", accept=(0, 128)):
            own = True
        lineage = [word for parent in parents for word in ("-p", parent)]
        made = self.run(
            *("commit-tree", "--no-gpg-sign", *lineage, tree),
            feed=message.encode(errors="replace") + b"\n",
            env=_OWN_IDENTITY if own else None,
        )
        return made.decode().strip()

    def update_refs(self, refs: Mapping[str, str | None]) -> None:
        """Set refs, or with `None` delete them, in one transaction."""
        commands = (
            f"update {ref} {commit}\n" if commit else f"delete {ref}\n"
            for ref, commit in refs.items()
        )
        self.run("update-ref", "--stdin", feed="".join(commands).encode())

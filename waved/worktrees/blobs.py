"""Reads and merges single versions of files, without starting git for each read and write."""

import os
import subprocess
import tempfile
from contextlib import ExitStack
from functools import cached_property

from waved.worktrees.changes import Version
from waved.worktrees.git import Checkout, GitError


class BlobStore(ExitStack):
    """A context manager. Its git processes start on first use. Methods raise `GitError`."""

    def __init__(self, checkout: Checkout) -> None:
        super().__init__()
        self._checkout = checkout

    @cached_property
    def _reader(self) -> subprocess.Popen[bytes]:
        return self.enter_context(self._checkout.start("cat-file", "--batch"))

    @cached_property
    def _writer(self) -> subprocess.Popen[bytes]:
        options = ("-w", "--no-filters", "--stdin-paths")
        return self.enter_context(self._checkout.start("hash-object", *options))

    @cached_property
    def _directory(self) -> str:
        return self.enter_context(tempfile.TemporaryDirectory(prefix="waved-merge-"))

    def find_content(self, version: Version) -> bytes | None:
        """Empty for an absent file, and `None` if the repository lacks the blob."""
        if not version.exists:
            return b""
        size = self._send_request(self._reader, version.object_id).split()[-1]
        assert self._reader.stdout
        return self._reader.stdout.read(int(size) + 1)[:-1] if size.isdigit() else None

    def read_content(self, version: Version) -> bytes:
        if (content := self.find_content(version)) is None:
            raise GitError(f"{self._checkout.root} lacks the object {version.object_id}")
        return content

    def merge_versions(
        self, base: Version, ours: Version, theirs: Version, *, prefer_theirs: bool = False
    ) -> Version | None:
        """A three-way merge of text files. `None` for a conflict, or any other kind of file."""
        if not all(version.is_regular_file for version in (base, ours, theirs)):
            return None
        mode = ours.mode if theirs.mode == base.mode else theirs.mode
        if ours.object_id in (base.object_id, theirs.object_id):
            return Version(mode, theirs.object_id)
        if theirs.object_id == base.object_id:
            return Version(mode, ours.object_id)
        try:
            paths = [os.path.join(self._directory, name) for name in ("ours", "base", "theirs")]
            for path, version in zip(paths, (ours, base, theirs), strict=True):
                with open(path, "wb") as file:
                    file.write(self.read_content(version))
        except OSError as error:
            raise GitError(f"cannot write temporary files for a merge: {error}") from None
        options = ["--theirs"] if prefer_theirs else []
        with self._checkout.start("merge-file", *options, *paths) as process:
            process.communicate()
        if process.returncode:
            return None
        return Version(mode, self._send_request(self._writer, paths[0]))

    def _send_request(self, process: subprocess.Popen[bytes], line: str) -> str:
        assert process.stdin and process.stdout and process.stderr
        process.stdin.write(os.fsencode(line) + b"\n")
        process.stdin.flush()
        if response := process.stdout.readline():
            return response.decode().strip()
        cause = os.fsdecode(process.stderr.read()).strip()
        raise GitError(f"git failed in {self._checkout.root}: {cause}")

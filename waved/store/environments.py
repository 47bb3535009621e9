"""Jobs' environments, in private files: SQLite's log would keep a deleted secret."""

import asyncio
import errno
import os
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from msgspec import DecodeError

from waved.core.files import create_file, remove_file, sync_path
from waved.store.journal import Journal
from waved_protocol import codec

# A caller's next job mostly has the same environment, and is spared making the file anew.
LINGER_SECONDS = 0.1

_decoder = codec.Decoder(dict[str, str])


def read_variables(path: str) -> dict[str, str]:
    """Raises `OSError`, also for a file that a power cut left incomplete."""
    try:
        return _decoder.decode(Path(path).read_bytes())
    except DecodeError:
        raise OSError(errno.EIO, "the file is damaged", path) from None


class Environments:
    """Equal environments share a file, which goes just after its last holder releases it."""

    def __init__(self, folder: Path, journal: Journal) -> None:
        folder.mkdir(exist_ok=True)
        self._folder = str(folder)
        self._journal = journal
        self._holders: Counter[str] = Counter()
        self._names: dict[bytes, str] = {}
        self._contents: dict[str, bytes] = {}
        self._unsynced: set[str] = set()
        self._released: set[str] = set()

    def store(self, variables: Mapping[str, str], durable: bool = True) -> str:
        """Hold a file of `variables`, and return its name. Raises `OSError` on a full disk."""
        content = codec.encode(variables)
        name = self._names.get(content)
        if name is not None and not os.access(self.path(name), os.F_OK):
            create_file(self.path(name), content)
            self._unsynced.add(name)
        if name is None:
            # Random, since a digest in the database would let a short secret be guessed.
            name = os.urandom(12).hex()
            try:
                create_file(self.path(name), content)
            except OSError:
                remove_file(self.path(name))
                raise
            self._names[content] = name
            self._contents[name] = content
            self._unsynced.add(name)
        if durable:
            self.sync(name)
        self.hold(name)
        return name

    def sync(self, name: str) -> None:
        if name in self._unsynced:
            # Without its file one job fails, which must not stop every commit.
            with suppress(FileNotFoundError):
                sync_path(self.path(name))
            sync_path(self._folder)
            self._unsynced.discard(name)

    def hold(self, name: str) -> None:
        """Holders from before a restart must say so again before `sweep`."""
        self._holders[name] += 1

    def release(self, name: str) -> None:
        """Takes effect once the change that freed it is durable."""
        self._journal.after_commit(lambda: self._drop(name))

    def load(self, name: str) -> dict[str, str]:
        """Raises `OSError`."""
        return read_variables(self.path(name))

    def recreate_files(self) -> None:
        """Called when the directory has been removed. Restores what this daemon has stored."""
        os.mkdir(self._folder)
        for name, content in self._contents.items():
            create_file(self.path(name), content)
            sync_path(self.path(name))
        sync_path(self._folder)

    def path(self, name: str) -> str:
        return f"{self._folder}/{name}"

    def sweep(self) -> None:
        """Remove the files that the last daemon left without a holder. It may not have synced."""
        self._unsynced.update(self._holders)
        self.remove_released()
        for name in os.listdir(self._folder):
            if name not in self._holders:
                remove_file(self.path(name))

    def remove_released(self) -> None:
        released, self._released = self._released, set()
        for name in released:
            if name not in self._holders:
                self._names.pop(self._contents.pop(name, b""), None)
                self._unsynced.discard(name)
                remove_file(self.path(name))

    def _drop(self, name: str) -> None:
        self._holders[name] -= 1
        if self._holders[name] <= 0:
            del self._holders[name]
            if not self._released:
                asyncio.get_running_loop().call_later(LINGER_SECONDS, self.remove_released)
            self._released.add(name)

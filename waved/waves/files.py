"""The files under `.claude/` that show a wave. Everything here blocks, and follows no link.

They are a view: the loop never reads them back.
"""

import errno
import hashlib
import io
import itertools
import json
import os
import shutil
import stat
from collections.abc import Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, datetime
from typing import BinaryIO

from waved_protocol.messages.waves import CleanedFiles, Wave

STATE = ".claude/wave-state.local.md"
OUTPUTS = ".claude/wave-outputs"

_STATE_NAME = os.path.basename(STATE)
# Kept among the outputs, where git does not look.
_PARTIAL = ".partial"
_SIGNATURE = b"---\nwritten_by: waved\n"
_FOLDER = os.O_RDONLY | os.O_DIRECTORY


def state_text(wave: Wave) -> str:
    started = datetime.fromtimestamp(wave.started_at // 1000, UTC)
    fields = {
        "wave": wave.id,
        "active": wave.state == "running",
        "state": wave.state,
        "iteration": wave.iteration,
        "max_iterations": wave.max_iterations,
        "completion_promise": wave.completion_promise,
        "started_at": started.strftime("%Y-%m-%dT%H:%M:%SZ"),
    }
    # A JSON scalar is also YAML.
    lines = "".join(f"{k}: {json.dumps(v, ensure_ascii=False)}\n" for k, v in fields.items())
    return f"{_SIGNATURE.decode()}{lines}---\n\n{wave.goal}\n"


def write_state(folder: str, text: str) -> None:
    with _descend(folder, OUTPUTS, create=True) as (claude, outputs):
        _require_own_state(claude)
        _write_partial(outputs, io.BytesIO(text.encode(errors="backslashreplace")))
        os.rename(_PARTIAL, _STATE_NAME, src_dir_fd=outputs, dst_dir_fd=claude)


def write_answer(
    folder: str, task: str, answer: BinaryIO, taken: Collection[str]
) -> tuple[str, str]:
    """Store an answer as `TASK.md`, else `TASK.2.md` and so on. Returns its path and digest.

    `taken` has the paths that are on record. A file that is not, and already holds this answer,
    was written just before a crash.
    """
    with _descend(folder, OUTPUTS, create=True) as (_, outputs):
        _write_partial(outputs, answer)
        digest = _digest(outputs, _PARTIAL)
        assert digest
        names = (f"{task}.md" if n == 1 else f"{task}.{n}.md" for n in itertools.count(1))
        name = next(
            name
            for name in names
            if f"{OUTPUTS}/{name}" not in taken
            and (not _exists(outputs, name) or _digest(outputs, name) == digest)
        )
        os.rename(_PARTIAL, name, src_dir_fd=outputs, dst_dir_fd=outputs)
    return f"{OUTPUTS}/{name}", digest


def clean(folder: str, written: Mapping[str, str]) -> CleanedFiles:
    """Remove the state file, and those of the `written` paths that still have their digest."""
    result = CleanedFiles([], {})
    with _unless_gone(result, OUTPUTS), _descend(folder, OUTPUTS) as (claude, outputs):
        for path, digest in written.items():
            name = os.path.basename(path)
            if _digest(outputs, name) == digest:
                os.unlink(name, dir_fd=outputs)
                result.removed.append(path)
            elif _exists(outputs, name):
                result.kept[path] = "it has changed since waved wrote it"
        with suppress(FileNotFoundError):
            os.unlink(_PARTIAL, dir_fd=outputs)
        if not os.listdir(outputs):
            os.rmdir(os.path.basename(OUTPUTS), dir_fd=claude)
    with _unless_gone(result, STATE), _descend(folder, os.path.dirname(STATE)) as (claude,):
        _require_own_state(claude)
        os.unlink(_STATE_NAME, dir_fd=claude)
        result.removed.append(STATE)
    return result


def obstacle(folder: str) -> str | None:
    """Why the files could not be written, found without writing."""
    try:
        with suppress(FileNotFoundError), _descend(folder, os.path.dirname(STATE)) as (claude,):
            _require_own_state(claude)
        with suppress(FileNotFoundError), _descend(folder, OUTPUTS):
            pass
    except OSError as error:
        return explain(error)
    return None if os.access(folder, os.W_OK) else "the folder is read-only"


def explain(error: OSError) -> str:
    return f"{error.filename}: {error.strerror}" if error.filename else str(error.strerror)


@contextmanager
def _unless_gone(result: CleanedFiles, path: str) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        pass
    except OSError as error:
        result.kept[path] = str(error.strerror)


@contextmanager
def _descend(folder: str, path: str, create: bool = False) -> Iterator[list[int]]:
    """A descriptor for each folder of `path`, so that none can be swapped for a link midway."""
    with ExitStack() as stack:
        opened = [os.open(folder, _FOLDER)]
        stack.callback(os.close, opened[0])
        for name in path.split("/"):
            if create:
                with suppress(FileExistsError):
                    os.mkdir(name, 0o700, dir_fd=opened[-1])
            if stat.S_ISLNK(os.lstat(name, dir_fd=opened[-1]).st_mode):
                raise OSError(errno.ELOOP, "waved follows no link", name)
            opened.append(os.open(name, _FOLDER | os.O_NOFOLLOW, dir_fd=opened[-1]))
            stack.callback(os.close, opened[-1])
        yield opened[1:]


def _write_partial(outputs: int, source: BinaryIO) -> None:
    with suppress(FileNotFoundError):
        os.unlink(_PARTIAL, dir_fd=outputs)
    flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
    with open(os.open(_PARTIAL, flags, 0o600, dir_fd=outputs), "wb") as partial:
        shutil.copyfileobj(source, partial)


def _exists(folder: int, name: str) -> bool:
    try:
        os.lstat(name, dir_fd=folder)
    except FileNotFoundError:
        return False
    return True


def _open_plain(folder: int, name: str) -> io.BufferedReader | None:
    if not _exists(folder, name) or not stat.S_ISREG(os.lstat(name, dir_fd=folder).st_mode):
        return None
    return open(os.open(name, os.O_RDONLY | os.O_NOFOLLOW, dir_fd=folder), "rb")


def _digest(folder: int, name: str) -> str | None:
    if not (file := _open_plain(folder, name)):
        return None
    with file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _require_own_state(claude: int) -> None:
    if file := _open_plain(claude, _STATE_NAME):
        with file:
            if file.read(len(_SIGNATURE)) == _SIGNATURE:
                return
    if _exists(claude, _STATE_NAME):
        raise FileExistsError(errno.EEXIST, "waved did not write it", STATE)

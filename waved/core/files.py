"""File operations that the daemon and the runner both need to get exactly right."""

import os
from contextlib import suppress

_MAX_LINE_BYTES = 8192


def sync_path(path: str | os.PathLike[str]) -> None:
    """Make a file's content, or a folder's entries, survive power loss."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def remove_file(path: str) -> None:
    with suppress(FileNotFoundError):
        os.unlink(path)


def write_all(descriptor: int, data: bytes) -> None:
    view = memoryview(data)
    while view:
        view = view[os.write(descriptor, view) :]


def create_file(path: str, data: bytes, mode: int = 0o600) -> None:
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, mode)
    try:
        if mode != 0o600:
            # The umask applies to the mode of `os.open`.
            os.fchmod(descriptor, mode)
        write_all(descriptor, data)
    finally:
        os.close(descriptor)


def replace_file(path: str | os.PathLike[str], data: bytes, mode: int = 0o600) -> None:
    """Readers see the old content or the new, never a part. Unchanged content is not written."""
    try:
        with open(path, "rb") as current:
            if current.read() == data and os.fstat(current.fileno()).st_mode & 0o777 == mode:
                return
    except FileNotFoundError:
        pass
    temporary = f"{os.fspath(path)}.new"
    create_file(temporary, data, mode)
    os.replace(temporary, path)


def read_last_line(path: str | os.PathLike[str], offset: int = 0) -> str:
    """The last line of a log after `offset`; empty if there is none, or no such file."""
    with suppress(OSError), open(path, "rb") as file:
        file.seek(max(offset, file.seek(0, os.SEEK_END) - _MAX_LINE_BYTES))
        return file.read().decode(errors="replace").rstrip().rpartition("\n")[2]
    return ""


def get_file_identity(path: str | os.PathLike[str]) -> tuple[int, int] | None:
    """The device and inode at `path`, or `None` if nothing can be reached there."""
    try:
        status = os.stat(path)
    except FileNotFoundError, NotADirectoryError, PermissionError:
        return None
    return status.st_dev, status.st_ino

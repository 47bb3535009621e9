"""The `[terminals.NAME]` table of a traa.sh, and the places that traa.sh itself uses."""

import functools
import os
import threading
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated

from msgspec import Meta

from waved.core.settings import Duration
from waved.terminals.base import TerminalConfig
from waved_protocol.errors import WavedError
from waved_protocol.traash.frames import MAX_NAME_BYTES, MAX_PASSWORD_BYTES, name_bytes

DEFAULT_PORT = 9477

_reading_descriptor = threading.Lock()


class TraashConfig(TerminalConfig, tag="traash", frozen=True, kw_only=True):
    socket: str | None = None
    host: str | None = None
    port: Annotated[int, Meta(ge=1, le=65535)] | None = None
    sessions: tuple[str, ...] | None = None
    password_file: str | None = None
    password_fd: Annotated[int, Meta(ge=0)] | None = None
    password_credential: str | None = None
    read_only: bool = False
    emit_output: bool = True
    host_jobs: bool | None = None
    heartbeat: Duration = Duration(0.5)
    keep_for: Duration = Duration(300)

    def __post_init__(self) -> None:
        if self.socket is not None and self.host is not None:
            raise ValueError("set `socket` or `host`, not both")
        if self.port is not None and self.host is None:
            raise ValueError("`port` needs a `host`")
        if [self.password_file, self.password_fd, self.password_credential].count(None) < 2:
            raise ValueError("set one of `password_file`, `password_fd` and `password_credential`")
        if self.read_only and self.host_jobs:
            raise ValueError("a `read_only` terminal cannot host jobs; remove `host_jobs`")
        if not 0.01 <= self.heartbeat <= 60:
            raise ValueError("`heartbeat` must be between 10ms and 60s")
        for key, path in (("socket", self.socket), ("password_file", self.password_file)):
            if path is not None and not os.path.isabs(os.path.expanduser(path)):
                raise ValueError(f"`{key}` must be an absolute path, or start with ~")
        for name in self.sessions or ():
            if not 0 < len(name_bytes(name)) <= MAX_NAME_BYTES:
                raise ValueError(f"{name!r} in `sessions` must be 1 to {MAX_NAME_BYTES} bytes long")

    @property
    def takes_jobs(self) -> bool:
        """Whether jobs may open panes here. A runner needs the daemon's own machine."""
        return not self.read_only and (
            self.host is None if self.host_jobs is None else self.host_jobs
        )

    def password(self) -> bytes | None:
        """Blocks. A file is read anew each time, so that a mended one needs no reload."""
        try:
            if self.password_fd is not None:
                with _reading_descriptor:
                    line = _descriptor_line(self.password_fd)
            elif self.password_credential is not None:
                line = _first_line(_credential_path(self.password_credential))
            elif self.password_file is not None:
                line = _first_line(os.path.expanduser(self.password_file))
            else:
                return None
        except OSError as error:
            source = error.filename or f"descriptor {self.password_fd}"
            message = f"cannot read the password from {source}: {error.strerror}"
            raise WavedError("unavailable", message) from None
        password = line.rstrip("\r\n").encode(errors="surrogateescape")
        if not 0 < len(password) <= MAX_PASSWORD_BYTES:
            message = f"the password must be one line of 1 to {MAX_PASSWORD_BYTES} bytes"
            raise WavedError("unavailable", message)
        return password


def _first_line(source: str | int) -> str:
    with open(
        source, encoding="utf-8-sig", errors="surrogateescape", closefd=isinstance(source, str)
    ) as file:
        return file.readline(4 * MAX_PASSWORD_BYTES)


@functools.cache
def _descriptor_line(descriptor: int) -> str:
    """A pipe gives its contents once, and the password must outlast a reload."""
    # What the daemon opened itself is not inheritable, and is not for reading here.
    if not os.get_inheritable(descriptor):
        raise OSError(0, "the daemon was not started with it")
    line = _first_line(descriptor)
    os.set_inheritable(descriptor, False)
    return line


def _credential_path(name: str) -> str:
    if folder := os.environ.get("CREDENTIALS_DIRECTORY"):
        return os.path.join(folder, name)
    raise OSError(0, "the unit has no LoadCredential= line", f"credential {name}")


def default_socket() -> str:
    if runtime := os.environ.get("XDG_RUNTIME_DIR"):
        return os.path.join(runtime, "traash", "mux.sock")
    return os.path.expanduser("~/.traash/mux.sock")


def saved_sessions(env: Mapping[str, str]) -> dict[str, float]:
    """The encrypted sessions on disk, open or not, and when each was last saved."""
    data = env.get("XDG_DATA_HOME") or os.path.join(env.get("HOME", ""), ".local", "share")
    try:
        return {
            file.stem: file.stat().st_mtime for file in Path(data).glob("traash/sessions/*.tsn")
        }
    except OSError:
        return {}

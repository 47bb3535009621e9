"""Takes the state folder and the socket, or says who has them."""

import asyncio
import fcntl
import os
import socket
import stat
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import structlog

from waved.core.files import get_file_identity, remove_file
from waved.core.tasks import spawn
from waved_protocol import places
from waved_protocol.errors import WavedError
from waved_protocol.lines import encode_line

log = structlog.get_logger()

BACKLOG = 4096
REQUEST_TIMEOUT_SECONDS = 0.5
# Long enough for a daemon that was just killed to be gone.
LOCK_SECONDS = 0.5


def lock_state_dir(state_dir: Path) -> None:
    """One daemon per state folder. The lock lasts as long as this process."""
    state_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
    state_dir.chmod(0o700)
    lock = os.open(state_dir / places.LOCK, os.O_RDWR | os.O_CREAT, 0o600)
    deadline = time.monotonic() + LOCK_SECONDS
    while True:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            break
        except BlockingIOError:
            if time.monotonic() > deadline:
                holder = os.read(lock, 32).decode().strip()
                raise WavedError(
                    "already_running",
                    f"another waved (pid {holder}) already runs on {state_dir}; "
                    "stop it with `wavectl shutdown`",
                ) from None
            time.sleep(0.02)
    with suppress(OSError):
        os.pwrite(lock, b"%-10d\n" % os.getpid(), 0)


def bind_socket(path: str) -> socket.socket:
    """Bind `path`, replacing a socket that nobody listens on and nothing else.

    Connections are refused until `SocketServer.serve_listener`. Raises `WavedError`.
    """
    listener = socket.socket(socket.AF_UNIX)
    try:
        os.makedirs(os.path.dirname(path) or ".", 0o700, exist_ok=True)
        if os.path.lexists(path) and stat.S_ISSOCK(os.lstat(path).st_mode):
            with socket.socket(socket.AF_UNIX) as probe:
                if probe.connect_ex(path) == 0:
                    raise OSError("another program listens there")
            os.unlink(path)
        listener.bind(path)
        os.chmod(path, 0o600)
    except OSError as error:
        listener.close()
        raise WavedError(
            "unavailable", f"cannot listen on {path}: {error}; set WAVED_SOCKET to another path"
        ) from None
    return listener


def reject_pending_clients(listener: socket.socket, error: WavedError) -> None:
    """Give a start-up error to the clients that wait on a socket which systemd keeps open."""
    reply = encode_line({"id": None, "error": {"code": error.code, "message": error.message}})
    listener.setblocking(False)
    with suppress(OSError):
        while True:
            with listener.accept()[0] as connection, suppress(OSError):
                connection.settimeout(REQUEST_TIMEOUT_SECONDS)
                # A client whose request fails to send would reconnect without reading the reply.
                with suppress(TimeoutError):
                    connection.makefile("rb").readline()
                connection.sendall(reply)


class SocketServer:
    """Serves one socket path, and can bind it again after its file was removed."""

    def __init__(self, path: str, create_protocol: Callable[[], asyncio.Protocol]) -> None:
        self.path = path
        self._create_protocol = create_protocol
        self._server: asyncio.Server | None = None
        self._identity: tuple[int, int] | None = None
        self._owns_file = False

    def is_bound(self) -> bool:
        return self._identity is not None and get_file_identity(self.path) == self._identity

    def serve_listener(self, listener: socket.socket, owns_file: bool = True) -> asyncio.Task[None]:
        """Clients can connect at once; the task ends when their connections are accepted."""
        if self._server:
            self._server.close()
        if owns_file:
            listener.listen(BACKLOG)
        self._identity, self._owns_file = get_file_identity(self.path), owns_file
        return spawn(self._create_server(listener))

    async def _create_server(self, listener: socket.socket) -> None:
        # Not create_unix_server: it would unlink, on closing, a socket that systemd owns.
        self._server = await asyncio.get_running_loop().create_server(
            self._create_protocol, sock=listener, backlog=BACKLOG
        )

    def rebind_socket(self) -> bool:
        """Bind the path unless it is bound. Returns whether it is bound now."""
        if self.is_bound():
            return True
        # A removed $XDG_RUNTIME_DIR is for the next login to create.
        if not os.path.isdir(os.path.dirname(os.path.dirname(self.path)) or "."):
            return False
        try:
            listener = bind_socket(self.path)
        except WavedError, OSError:
            return False
        self.serve_listener(listener)
        log.warning("socket_rebound", path=self.path)
        return True

    def close(self) -> None:
        if self._server:
            # Before closing, while no other file can have the same inode.
            if self._owns_file and self.is_bound():
                remove_file(self.path)
            self._server.close()

"""A process that disconnects a frozen or dead daemon from a tmux server, without harm to that.

While nobody else is attached, tmux stops reading from a pane whose control client does not keep
up, so a suspended daemon would stall the user's programs. This sleeps until tmux has written
something, and acts only if that stays unread and the daemon does not answer either.

The server can die if a client's pipe closes while output is queued for it. It is safe for the
client's connection to end, so the pipes are kept open here until the server has closed that.
They are emptied meanwhile, since a client that exits makes the server's writes to them block.

Its standard input is a socket. On it the daemon sends a byte with each client's output pipe, input
pipe and server connection, and echoes each byte that it gets. Only the standard library is at hand.
"""

import contextlib
import os
import select
import socket
import time

SETTLE = 1.0
PATIENCE = 4.0
LEAVING_TICK = 0.005
PIPE_BYTES = 64 * 1024


class Watchdog:
    def __init__(self) -> None:
        self.daemon = socket.socket(fileno=0)
        self.pipes: dict[socket.socket, tuple[int, int]] = {}
        """Each connection's output and input."""

    def run(self) -> None:
        with contextlib.suppress(EOFError, ConnectionError):
            while True:
                if self.unread(None) and not self.hears(SETTLE) and self.unread(0):
                    self.empty_forsaken()
                    if not self.daemon_answers():
                        self.hang_up()
        self.hang_up()
        while self.pipes:
            self.empty_forsaken()
            time.sleep(LEAVING_TICK)
            self.poll(0)

    def unread(self, timeout: float | None) -> bool:
        ready = self.poll(timeout)
        if ready.pop(self.daemon.fileno(), None):
            self.receive()
        return bool(ready)

    def poll(self, timeout: float | None) -> dict[int, int]:
        """Lets go of the connections that the server has closed."""
        watched = select.poll()
        watched.register(self.daemon, select.POLLIN)
        for connection, (output, _) in self.pipes.items():
            watched.register(output, select.POLLIN)
            watched.register(connection, select.POLLIN)
        ready = dict(watched.poll(timeout))
        for connection in list(self.pipes):
            if ready.get(connection.fileno(), 0) & select.POLLHUP:
                for pipe in self.pipes.pop(connection):
                    os.close(pipe)
                connection.close()
        return ready

    def empty_forsaken(self) -> None:
        """The output of the connections that this side has hung up."""
        for connection, (output, _) in self.pipes.items():
            try:
                connection.send(b"")
            except OSError:
                if select.select([output], [], [], 0)[0]:
                    os.read(output, PIPE_BYTES)

    def receive(self) -> None:
        data, descriptors, _, _ = socket.recv_fds(self.daemon, 1, 3)
        if not data:
            raise EOFError
        if descriptors:
            output, commands, connection = descriptors
            self.pipes[socket.socket(fileno=connection)] = (output, commands)

    def hears(self, timeout: float) -> bool:
        if heard := bool(select.select([self.daemon], [], [], timeout)[0]):
            self.receive()
        return heard

    def daemon_answers(self) -> bool:
        self.daemon.send(b"?")
        return self.hears(PATIENCE)

    def hang_up(self) -> None:
        for connection in self.pipes:
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_WR)


if __name__ == "__main__":
    Watchdog().run()

"""The keeper's process: `python -m waved.keeper SOCKET_PATH`, with that socket as its stdin.

All is imported here at the top, so that waved can be upgraded under a running keeper.
"""

import os
import select
import signal
import socket
import sys
import time

from waved.core.inherited_descriptors import close_descriptors_from
from waved.keeper.held import Held
from waved.keeper.wire import VERSION, Message, Op, Wire

TICK = 0.5


class Keeper:
    def __init__(self, listener: socket.socket, path: str) -> None:
        self._listener = listener
        self._path = path
        self._identity = self._path_identity()
        self._held: dict[int, Held] = {}
        self._daemon: Wire | None = None
        self._catching_up = False
        self._keep_for = 0.0
        self._deadline = 0.0
        self._next_tick = 0.0

    def run(self) -> None:
        """Returns when there is no daemon and nothing to hold."""
        self._accept()
        while self._daemon or self._held:
            self._turn()

    def _path_identity(self) -> int | None:
        try:
            return os.stat(self._path).st_ino
        except OSError:
            return None

    def _turn(self) -> None:
        all_sent = self._forward()
        if not (self._daemon or self._held):
            return
        reading = {h.sock.fileno(): h for h in self._held.values() if h.has_room and not h.ended}
        poll = select.poll()
        for descriptor in (*reading, self._listener.fileno()):
            poll.register(descriptor, select.POLLIN)
        if self._daemon:
            poll.register(self._daemon.sock, select.POLLIN | (0 if all_sent else select.POLLOUT))
        tended = [held for held in self._held.values() if held.leaving or not self._daemon]
        wait = max(self._next_tick - time.monotonic(), 0) * 1000 if tended else None
        for descriptor, _ in poll.poll(wait):
            if descriptor in reading:
                reading[descriptor].read()
            elif descriptor == self._listener.fileno():
                self._accept()
            else:
                self._listen()
        if tended and time.monotonic() >= self._next_tick:
            self._tick(tended)

    def _tick(self, tended: list[Held]) -> None:
        self._next_tick = time.monotonic() + TICK
        if not self._daemon:
            # With the socket removed or replaced, no daemon can find this keeper any more.
            give_up = time.monotonic() >= self._deadline or self._path_identity() != self._identity
            for held in tended:
                if give_up:
                    held.leave()
                held.pulse()
        for held in tended:
            held.tend()

    def _accept(self) -> None:
        sock, _ = self._listener.accept()
        self._listen()
        self._drop_daemon()
        self._daemon = Wire(sock)
        self._daemon.queue(Message(Op.HELLO, os.getpid(), VERSION))
        for held in self._held.values():
            if not held.leaving:
                self._daemon.queue(held.hand_over())
        self._catching_up = True

    def _drop_daemon(self) -> None:
        if self._daemon:
            self._daemon.close()
            self._daemon = None
            self._deadline = time.monotonic() + self._keep_for
            for held in self._held.values():
                held.rewind()

    def _listen(self) -> None:
        try:
            while self._daemon:
                for message in self._daemon.receive():
                    self._obey(message)
        except BlockingIOError:
            pass
        except OSError:
            self._drop_daemon()

    def _obey(self, message: Message) -> None:
        op, channel, offset, payload, sock = message
        if op == Op.KEEP_FOR:
            self._keep_for = offset / 1000
        elif op == Op.HOLD and sock:
            self._held[channel] = Held(channel, sock, offset, payload)
        elif held := self._held.get(channel):
            if op == Op.CHECKPOINT:
                held.checkpoint(offset, payload)
            elif op == Op.PULSE:
                held.pulsed = True
            elif op == Op.RELEASE:
                held.leave()

    def _forward(self) -> bool:
        """Pass on what the daemon will take, and close what has ended. False if it is behind."""
        daemon = self._daemon
        busy = True
        while busy:
            if daemon and not daemon.flush():
                return False
            busy = False
            for held in list(self._held.values()):
                message = held.next_message() if daemon else None
                if message is None and held.ended:
                    self._held.pop(held.channel).sock.close()
                    message = Message(Op.CLOSED, held.channel)
                if daemon and message:
                    daemon.queue(message)
                    busy = True
            if daemon and self._catching_up and not busy:
                daemon.queue(Message(Op.CAUGHT_UP))
                self._catching_up, busy = False, True
        return True


def main() -> None:
    for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGINT):
        signal.signal(number, signal.SIG_IGN)
    close_descriptors_from(3)
    if os.fork() == 0:
        listener = socket.socket(fileno=0)
        listener.setblocking(True)
        Keeper(listener, sys.argv[1]).run()


if __name__ == "__main__":
    main()

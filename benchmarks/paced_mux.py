"""A stand-in for traa.sh that sends evenly spaced frames: the real server works in 50 ms ticks."""

import multiprocessing
import select
import socket
import time
from contextlib import contextmanager

from tests.support.waiting import until
from waved_protocol.traash.frames import HEADER, PANE_ID, Frame, Kind

ANSWERS = {
    Kind.LIST: bytes(Frame(Kind.SESSION_LIST, b"bench\n")),
    Kind.AUTH: bytes(Frame(Kind.AUTH_OK, b"\2")),
}


@contextmanager
def paced_mux(box, count, rate):
    """Yields a function that starts the frames. Each is a title that holds its time of sending."""
    path = box.root / "paced.sock"
    go = multiprocessing.get_context("fork").Event()
    with socket.create_server(str(path), family=socket.AF_UNIX) as listener:
        server = multiprocessing.get_context("fork").Process(
            target=_serve, args=(listener, go, count, rate)
        )
        server.start()
    try:
        box.configure(f'[terminals.traash]\nkind = "traash"\nsocket = "{path}"')
        box.wavectl("reload", check=0)
        until(lambda: any(terminal.sessions for terminal in box.client.status().terminals))
        yield go.set
    finally:
        server.kill()
        server.join()


def _serve(listener, go, count, rate):
    clients, session, due = [], None, None
    while True:
        wait = 0.01 if due is None or not count else max(0, due - time.monotonic())
        for sock in select.select([listener, *clients], [], [], wait)[0]:
            if sock is listener:
                clients.append(listener.accept()[0])
            elif header := sock.recv(HEADER.size, socket.MSG_WAITALL):
                kind, length = HEADER.unpack(header)
                if length:
                    sock.recv(length, socket.MSG_WAITALL)
                sock.sendall(ANSWERS.get(kind, b""))
                session = sock if kind == Kind.AUTH else session
            else:
                clients.remove(sock)
        if due is None and go.is_set():
            due = time.monotonic()
        if due and count and time.monotonic() >= due:
            session.sendall(_title(b"%.6f" % time.monotonic()))
            due, count = due + 1 / rate, count - 1


def _title(text):
    """As the server announces one: the event, then the output that caused it."""
    now = int(time.time() * 1000)
    event = b'{"type":"title_changed","pane_id":1,"ts":%d,"title":"%s"}' % (now, text)
    output = PANE_ID.pack(1) + b"\x1b]2;%s\x07" % text
    return bytes(Frame(Kind.EVENT, event)) + bytes(Frame(Kind.PTY_OUT, output))

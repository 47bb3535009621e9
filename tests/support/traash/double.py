"""A stand-in for `traash --server`, with the habits that make the real one hard to talk to.

It gives up frames when a socket is full, dies of SIGPIPE, lets shells inherit its sockets, has
256 hooks, skips output under load, and answers mistakes with silence. Where the real one would use
freed memory, it exits.
"""

import argparse
import json
import os
import signal
import socket
import struct
import sys
import time
from pathlib import Path

from tests.support.traash.screen import COLS, ROWS
from tests.support.traash.workspace import Session

TICK = 0.01
FREED_MEMORY = 70


def _json(value):
    text = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    return text.encode(errors="surrogateescape")


class Client:
    def __init__(self, sock):
        sock.setblocking(False)
        sock.set_inheritable(True)
        self.sock = sock
        self.unread = b""
        self.session = None
        self.writes = self.subscribed = False

    def send(self, kind, payload=b""):
        data = memoryview(struct.pack("<II", kind, len(payload)) + payload)
        try:
            while data:
                data = data[os.write(self.sock.fileno(), data) :]
        except OSError:
            pass


class Server:
    def __init__(self):
        self.listeners, self.clients, self.sessions = [], [], []
        self.hooks = 256

    def listen(self, sock):
        sock.setblocking(False)
        sock.set_inheritable(True)
        self.listeners.append(sock)

    def create(self, name, passwords=None):
        self.sessions.insert(0, Session(name, passwords))
        return self.sessions[0]

    def hook(self, panes):
        for pane in panes:
            if self.hooks:
                self.hooks -= 1
                pane.hooked = True

    def tick(self):
        for session in list(self.sessions):
            for pane in session.panes:
                self.pump(session, pane, chunks=8, broadcast=True)
                self.pump(session, pane, chunks=12, broadcast=False)
            session.close_exited()
            if not session.windows:
                self.sessions.remove(session)
        for listener in self.listeners:
            try:
                self.clients.insert(0, Client(listener.accept()[0]))
            except BlockingIOError:
                continue
        for client in list(self.clients):
            self.serve(client)

    def pump(self, session, pane, chunks, broadcast):
        for _ in range(chunks):
            if not (data := pane.read()):
                return
            for command in pane.screen.feed(data):
                self.command(session, pane, *command.partition(";")[::2])
            for client in self.clients:
                if broadcast and client.session is session:
                    client.send(5, struct.pack("<i", pane.id) + data)

    def command(self, session, pane, code, data):
        if code in ("0", "2"):
            pane.title = data
            kind, fields = "title_changed", {"title": data}
        elif code == "7":
            pane.cwd = "/" + data.removeprefix("file://").partition("/")[2]
            kind, fields = "cwd_changed", {"cwd": pane.cwd}
        elif code == "133" and data.startswith("D"):
            kind, fields = "command_finished", {"cwd": pane.cwd} if pane.cwd else {}
        else:
            return
        if pane.hooked:
            self.event(session, kind, pane_id=pane.id, **fields)

    def event(self, session, kind, /, **fields):
        for client in self.clients:
            if client.session is session and client.subscribed:
                client.send(23, _json({"type": kind, "ts": int(time.time() * 1000), **fields}))

    def remove(self, client):
        self.clients.remove(client)
        client.sock.close()

    def serve(self, client):
        try:
            data = client.sock.recv(4096)
        except BlockingIOError:
            return
        except OSError:
            data = b""
        if not data:
            self.remove(client)
        client.unread += data
        while client in self.clients and len(client.unread) >= 8:
            kind, length = struct.unpack_from("<II", client.unread)
            if len(client.unread) < 8 + length:
                return
            payload, client.unread = client.unread[8 : 8 + length], client.unread[8 + length :]
            self.request(client, kind, payload)

    def request(self, client, kind, payload):
        session = client.session
        if kind in (6, 7, 16) and session and not session.windows:
            sys.exit(FREED_MEMORY)
        if kind == 1:
            self.auth(client, payload)
        elif kind in (6, 7) and not client.writes:
            client.send(8)
        elif kind == 6:
            for pane in session.panes:
                if pane.id == struct.unpack_from("<i", payload)[0]:
                    pane.type(payload[4:])
        elif kind == 7:
            self.act(session, *struct.unpack("<II", payload.ljust(8, b"\0")))
        elif kind == 9:
            self.remove(client)
        elif kind == 13:
            names = "".join(f"{s.name}{' *' if s.passwords else ''}\n" for s in self.sessions)
            client.send(14, os.fsencode(names)[:511])
        elif kind == 15:
            self.hook(self.create(os.fsdecode(payload[:63])).panes)
            client.send(100)
        elif kind == 16 and session:
            client.send(17, self.state(session, json.loads(payload)))
        elif kind in (21, 22):
            client.subscribed = kind == 21

    def auth(self, client, payload):
        (length,) = struct.unpack_from("<H", payload)
        name, password = os.fsdecode(payload[2 : 2 + length]), os.fsdecode(payload[4 + length :])
        session = next((s for s in self.sessions if s.name == name), None) or self.create(name)
        if session.passwords and password not in session.passwords:
            print("refused", name, flush=True)
            client.send(3)
            if client.unread:
                sys.exit(FREED_MEMORY)
            self.remove(client)
            return
        client.session = session
        client.writes = not session.passwords or password == session.passwords[0]
        client.send(2, b"\2" if client.writes else b"\1")
        client.send(4, session.snapshot())
        self.hook(session.panes)

    def act(self, session, action, number):
        session.act(action, number)
        snapshot = session.snapshot()
        for client in self.clients:
            if client.session is session:
                client.send(4, snapshot)
        self.event(session, "layout_changed", session=session.name)
        self.hook(pane for pane in session.panes if not pane.hooked)

    def state(self, session, request):
        panes = [
            {
                "id": pane.id,
                "title": pane.title,
                "cwd": pane.cwd,
                "cols": COLS,
                "rows": ROWS,
                "cursor": {"x": pane.screen.x, "y": pane.screen.y},
                "busy": False,
                "text": pane.screen.text(request["scrollback"])[: 256 * 1024 - 1],
            }
            for pane in session.active.panes
            if request["pane_id"] in (0, pane.id)
        ]
        window = {"id": session.active.id, "name": str(session.active.id)}
        return _json({"v": 1, "session": session.name, "window": window, "panes": panes})


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--server", action="store_true")
    parser.add_argument("--bind")
    parser.add_argument("--create")
    parser.add_argument("--encrypt", action="store_true")
    options = parser.parse_args()
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    server = Server()
    server.hook(server.create("default").panes)
    if options.create:
        passwords = [input() for _ in range(4)][::2] if options.encrypt else None
        server.create(options.create, passwords)
    if options.encrypt:
        saved = Path.home() / ".local/share/traash/sessions"
        saved.mkdir(parents=True, exist_ok=True)
        (saved / f"{options.create}.tsn").touch()
    if options.bind:
        host, _, port = options.bind.rpartition(":")
        server.listen(socket.create_server((host, int(port)), backlog=16))
    path = Path(os.environ["XDG_RUNTIME_DIR"], "traash", "mux.sock")
    path.parent.mkdir(exist_ok=True)
    path.unlink(missing_ok=True)
    server.listen(socket.create_server(str(path), family=socket.AF_UNIX, backlog=16))
    try:
        while True:
            server.tick()
            time.sleep(TICK)
    finally:
        for session in server.sessions:
            for pane in session.panes:
                pane.hang_up()
        path.unlink(missing_ok=True)


if __name__ == "__main__":
    main()

"""The double's socket: Wave's JSON-lines events, and the calls of its `wsh`."""

import base64
import contextlib
import json
import marshal
import queue
import socket
import socketserver
import threading

from tests.support.wave import commands


class Connection(socketserver.StreamRequestHandler):
    def handle(self):
        with contextlib.suppress(OSError):
            if self.rfile.peek(1)[:1] == b"w":
                self.rfile.readline()
                reply = commands.execute(self.server.app, *marshal.load(self.rfile))
                self.wfile.write(marshal.dumps(reply))
            elif self.server.app.events:
                self._serve_events()

    def _serve_events(self):
        app = self.server.app
        self.subscribed, self.outbox, self.trusted = set(), queue.SimpleQueue(), False
        threading.Thread(target=self._write, daemon=True).start()
        with app.lock:
            app.listeners.append(self)
        try:
            for line in self.rfile:
                request = json.loads(line)
                with app.lock:
                    self.send({"resid": request["reqid"], **self._answer(app, request)})
        finally:
            self.outbox.put(None)
            with app.lock:
                app.listeners.remove(self)

    def _answer(self, app, request):
        if (request["command"], request.get("route")) == ("authenticate", "$control"):
            self.trusted = request["data"] in app.tokens
            if self.trusted:
                return {"data": {"routeid": "proc:1"}}
            return {"error": "error validating token: signature is invalid"}
        if not self.trusted:
            return {"error": "link is unauthenticated"}
        if request["command"] == "eventsub" and request["data"].get("allscopes"):
            self.subscribed.add(request["data"]["event"])
            return {}
        return {"error": f'command "{request["command"]}" not found'}

    def send(self, message):
        text = json.dumps(message, default=lambda data: base64.b64encode(data).decode())
        self.outbox.put(text.encode() + b"\n")

    def _write(self):
        with contextlib.suppress(OSError):
            while line := self.outbox.get():
                self.request.sendall(line)

    def hang_up(self):
        with contextlib.suppress(OSError):
            self.request.shutdown(socket.SHUT_RDWR)


class Server(socketserver.ThreadingUnixStreamServer):
    daemon_threads = True
    request_queue_size = 128

    def __init__(self, app, path):
        super().__init__(str(path), Connection)
        self.app = app
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def close(self):
        self.shutdown()
        self.server_close()

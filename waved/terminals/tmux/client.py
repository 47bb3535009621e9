"""One `tmux -C` process, attached to one session."""

import asyncio
import contextlib
import os
import socket
import subprocess
import tempfile
from collections import deque
from typing import Protocol

from waved.terminals.tmux import relay
from waved.terminals.tmux.control import ControlParser, Output, Reply, command_line
from waved.terminals.tmux.watchdog import Watchdog
from waved_protocol.errors import WavedError

ANSWER_TIMEOUT = 15.0
ENVIRONMENT = {"LC_CTYPE": "C.UTF-8"}
# With `pause-after`, tmux drops output that has waited that many seconds instead of hoarding it.
_ATTACH = ("attach-session", "-E", "-f", "ignore-size,pause-after=2", "-t")
_READ_BYTES = 64 * 1024


class Listener(Protocol):
    def attached(self, client: ControlClient) -> None: ...

    def output(self, client: ControlClient, pane: int, data: bytes) -> None: ...

    def notified(self, client: ControlClient, name: str, rest: bytes) -> None: ...

    def closed(self, client: ControlClient) -> None: ...


class ControlClient:
    def __init__(self, session_id: str, listener: Listener) -> None:
        self.session_id = session_id
        self.paused: dict[int, bool] = {}
        """The panes that tmux keeps a position in for this client, and whether each is paused."""
        self.open = True
        self._listener = listener
        self._parser = ControlParser()
        self._waiting: deque[asyncio.Future[Reply] | None] = deque()
        self._attached = asyncio.Event()
        self._resources = contextlib.ExitStack()
        self._commands: asyncio.WriteTransport

    async def attach(self, program: str, server_path: str, watchdog: Watchdog) -> None:
        """Raises `OSError` if the session cannot be reached."""
        try:
            async with asyncio.timeout(ANSWER_TIMEOUT):
                await self._start(program, server_path, watchdog)
                await self._attached.wait()
            if not self.open:
                raise ConnectionRefusedError(f"tmux would not attach to {self.session_id}")
        except BaseException:
            self.close()
            raise

    async def _start(self, program: str, server_path: str, watchdog: Watchdog) -> None:
        loop, resources = asyncio.get_running_loop(), self._resources
        server = resources.enter_context(socket.socket(socket.AF_UNIX))
        resources.callback(relay.hang_up, server)
        server.setblocking(False)
        server.connect(server_path)
        # Not in TMPDIR, which may be too long for a socket's path.
        with (
            tempfile.TemporaryDirectory(dir="/tmp") as folder,
            socket.socket(socket.AF_UNIX) as door,
        ):
            door.bind(f"{folder}/s")
            door.listen()
            door.setblocking(False)
            process = subprocess.Popen(
                [program, "-S", f"{folder}/s", "-N", "-u", "-C", *_ATTACH, self.session_id],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                bufsize=0,
                cwd="/",
                env=ENVIRONMENT,
                start_new_session=True,
            )
            resources.enter_context(process)
            resources.callback(process.kill)
            client = resources.enter_context((await loop.sock_accept(door))[0])
            # Before it can see `client` close: see the watchdog for what its own exit does.
            resources.callback(process.kill)
        assert process.stdin and process.stdout
        output = process.stdout.fileno()
        watchdog.guard(output, process.stdin.fileno(), server)
        self._commands, _ = await loop.connect_write_pipe(asyncio.Protocol, process.stdin)
        resources.callback(self._drop_commands)
        await relay.introduce(client, server)
        relay.forward(client, server)
        relay.forward(server, client)
        loop.add_reader(output, self._read, output)
        for descriptor in (output, client.fileno(), server.fileno()):
            resources.callback(loop.remove_reader, descriptor)

    def _drop_commands(self) -> None:
        if not self._commands.is_closing():
            self._commands.abort()

    def tell(self, *words: str) -> None:
        """Send a command whose answer does not matter."""
        self._send(command_line(*words), None)

    async def ask(self, *commands: tuple[str, ...]) -> list[bytes]:
        """Run commands with nothing of ours in between, and return what they print."""
        lines = [command_line(*words) for words in commands]
        replies: list[asyncio.Future[Reply]] = [asyncio.Future() for _ in lines]
        self._send(b"".join(lines), *replies)
        await asyncio.wait(replies, timeout=ANSWER_TIMEOUT)
        printed: list[bytes] = []
        for reply in replies:
            if not reply.done() or reply.cancelled():
                raise WavedError("unavailable", "tmux did not answer")
            if reply.result().failed:
                reason = b" ".join(reply.result().lines).decode(errors="replace")
                code = "not_found" if reason.startswith("can't find") else "bad_request"
                raise WavedError(code, f"tmux says: {reason}")
            printed += reply.result().lines
        return printed

    def _send(self, lines: bytes, *replies: asyncio.Future[Reply] | None) -> None:
        self._waiting += replies
        if self.open and not self._commands.is_closing():
            self._commands.write(lines)
        elif not self.open:
            self._cancel_waiting()

    def _read(self, output: int) -> None:
        data = os.read(output, _READ_BYTES)
        if not data:
            self.close()
        for message in self._parser.feed(data):
            if not self.open:
                return
            if isinstance(message, Output):
                self._listener.output(self, message.pane, message.data)
            elif isinstance(message, Reply):
                if self._waiting and (reply := self._waiting.popleft()):
                    reply.set_result(message)
            elif message.name == "exit":
                self.close()
            elif message.name != "session-changed":
                self._listener.notified(self, message.name, message.rest)
            elif message.rest.startswith(f"{self.session_id} ".encode()):
                if not self._attached.is_set():
                    self._attached.set()
                    self._listener.attached(self)
            else:
                # With `detach-on-destroy off`, tmux moves a closing session's clients elsewhere.
                self.close()

    def _cancel_waiting(self) -> None:
        while self._waiting:
            if reply := self._waiting.popleft():
                reply.cancel()

    def close(self) -> None:
        if self.open:
            self.open = False
            self._resources.close()
            self._cancel_waiting()
            self._attached.set()
            self._listener.closed(self)

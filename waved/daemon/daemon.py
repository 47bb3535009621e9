"""Builds the parts, starts them in order, and stops them."""

import asyncio
import gc
import importlib
import os
import signal
import socket
import sqlite3
from contextlib import suppress
from pathlib import Path
from typing import Any

import structlog

import waved
from waved.bus.bus import Bus
from waved.core.clock import now_ms
from waved.core.files import replace_file
from waved.daemon.config import Config, ConfigFile
from waved.daemon.feature import Feature
from waved.daemon.listener import BACKLOG, SocketServer, bind_socket
from waved.daemon.logs import configure_logging
from waved.daemon.peer import Peer
from waved.daemon.router import Router
from waved.daemon.state_monitor import StateMonitor
from waved.daemon.systemd import ServiceManager
from waved.jobs.jobs import Jobs
from waved.jobs.runners.launcher import LAUNCHER, write_launcher
from waved.runner.marker import MARKERS
from waved.runner.messages import RUNNER_SOCKET
from waved.store.database import DATABASE, checkpoint_database, open_database
from waved.store.environments import Environments
from waved.store.journal import Journal, make_room_to_start
from waved.store.notes import Notes
from waved.terminals.registry import Terminals
from waved_protocol import places
from waved_protocol.errors import WavedError

log = structlog.get_logger()


TIDY_SECONDS = 300
MONITOR_SECONDS = 1
STOP_SECONDS = 5
ENVIRONMENTS = "environments"
GC_ALLOCATIONS = 10_000


def feature_types() -> list[type[Feature]]:
    paths = sorted(Path(waved.__file__).parent.glob("*/feature.py"))
    modules = (importlib.import_module(f"waved.{path.parent.name}.feature") for path in paths)
    return [module.FEATURE for module in modules if hasattr(module, "FEATURE")]


class Daemon:
    def __init__(
        self,
        state_dir: Path,
        config_file: ConfigFile,
        config: Config,
        manager: ServiceManager,
        listener: socket.socket,
        is_autostarted: bool,
    ) -> None:
        self.is_autostarted = is_autostarted
        self.state_dir = state_dir
        self.config_file = config_file
        self.config = config
        self.config_problem: str | None = None
        self.socket_path: str = listener.getsockname()
        self.started_at = now_ms()
        self.peers: set[Peer] = set()
        self._manager = manager
        self._listener = listener
        self._stopping = asyncio.Event()
        reserve = state_dir / "reserve"
        make_room_to_start(reserve)
        self.journal = Journal(open_database(state_dir / DATABASE), reserve, lambda: os._exit(1))
        self.state_monitor = StateMonitor(state_dir, self.journal, self._on_state_lost)
        self.notes = Notes(self.journal)
        self.bus = Bus(self.journal, self.notes)
        self.environments = Environments(state_dir / ENVIRONMENTS, self.journal)
        self.terminals = Terminals(state_dir, self.journal, self.bus, self.notes)
        self.jobs = Jobs(
            state_dir,
            self.socket_path,
            self.journal,
            self.notes,
            self.bus,
            self.environments,
            self.terminals,
        )
        self.jobs.configure(config.jobs, config.queues)
        self.features = [feature_type(self) for feature_type in feature_types()]
        router = Router(self.journal, self.features)

        def create_peer() -> Peer:
            return Peer(self.peers, router.receive)

        self._server = SocketServer(self.socket_path, create_peer)
        self._fallback_server = SocketServer(places.get_fallback_socket_path(), create_peer)
        self._runner_server = SocketServer(RUNNER_SOCKET, self.jobs.runners.dialogue.link)
        self.state_monitor.repairs = {
            ENVIRONMENTS: self.environments.recreate_files,
            MARKERS: self.jobs.attempts.recreate_markers,
            LAUNCHER: lambda: write_launcher(state_dir),
            RUNNER_SOCKET: self._runner_server.rebind_socket,
            places.SOCKET_RECORD: lambda: self._publish_socket_path(self.socket_path),
        }
        self.journal.check_storage = self.state_monitor.check_storage
        self.jobs.repair_state = self.state_monitor.repair_entries

    def feature[F: Feature](self, wanted: type[F]) -> F:
        """Another feature; available from `start` on, and in job hooks."""
        return next(feature for feature in self.features if isinstance(feature, wanted))

    @property
    def is_stopping(self) -> bool:
        return self._stopping.is_set()

    def stop(self) -> None:
        self._stopping.set()

    def _on_state_lost(self, error: WavedError) -> None:
        self.jobs.stop()
        # A waiting client would reconnect, and follow the next daemon's job of the same number.
        for wait in [wait for peer in self.peers for wait in peer.waits if not wait.done()]:
            wait.set_exception(error)
        self.stop()

    async def reload(self) -> None:
        """Raises, and keeps the old configuration, if the file is bad."""
        try:
            self.config = self.config_file.load()
        except WavedError as error:
            self.config_problem = error.message
            log.error("reload_refused", error=error.message)
            self.bus.emit("config_reloaded", problem=error.message)
            raise
        self.config_problem = None
        configure_logging(self.config.log.level)
        self.jobs.configure(self.config.jobs, self.config.queues)
        for feature in self.features:
            feature.reload()
        await self.terminals.configure(self.config.terminals)
        self.bus.emit("config_reloaded", problem=None)
        log.info("reloaded", config=str(self.config_file.path))

    async def run(self) -> None:
        loop = asyncio.get_running_loop()
        loop.set_exception_handler(_log_stray_exception)
        hangups: asyncio.Queue[None] = asyncio.Queue()
        loop.add_signal_handler(signal.SIGHUP, hangups.put_nowait, None)
        for stop_signal in (signal.SIGTERM, signal.SIGINT):
            loop.add_signal_handler(stop_signal, self.stop)
        await self._start()
        coroutines = (self._reload_on(hangups), self._tidy(), self._monitor_files())
        chores = [loop.create_task(coroutine) for coroutine in coroutines]
        await self._stopping.wait()
        self._manager.notify("STOPPING=1")
        for chore in chores:
            chore.cancel()
        await self._shut_down()

    async def _start(self) -> None:
        self._publish_socket_path(self.socket_path)
        runner_listener = bind_socket(RUNNER_SOCKET)
        runner_listener.listen(BACKLOG)
        await self.terminals.configure(self.config.terminals)
        self.jobs.recover()
        for feature in self.features:
            await feature.start()
        self.environments.sweep()
        self.jobs.start()
        await self._runner_server.serve_listener(runner_listener)
        await self._server.serve_listener(self._listener, owns_file=self._manager.listener is None)
        gc.freeze()
        gc.set_threshold(GC_ALLOCATIONS)
        self._manager.notify("READY=1")
        self._manager.feed_watchdog()
        log.info("ready", version=waved.__version__, socket=self.socket_path, pid=os.getpid())

    def _publish_socket_path(self, path: str) -> None:
        self.socket_path = self.jobs.attempts.socket_path = path
        replace_file(self.state_dir / places.SOCKET_RECORD, os.fsencode(path))

    async def _monitor_files(self) -> None:
        """Notice what has been removed, also while no request comes."""
        while True:
            await asyncio.sleep(MONITOR_SECONDS)
            with suppress(WavedError, OSError):
                self.state_monitor.repair_entries()
            if self.state_monitor.error:
                return
            with suppress(OSError):
                self.jobs.check_installation()
                servers = (self._server, self._fallback_server)
                bound = next((server for server in servers if server.rebind_socket()), None)
                if bound and bound.path != self.socket_path:
                    self._publish_socket_path(bound.path)

    async def _shut_down(self) -> None:
        for server in (self._server, self._fallback_server, self._runner_server):
            server.close()
        self.jobs.stop()
        self.journal.flush()
        await asyncio.sleep(0)
        with suppress(TimeoutError):
            async with asyncio.timeout(STOP_SECONDS):
                for feature in self.features:
                    await feature.stop()
                await self.terminals.stop()
        self.journal.flush()
        with suppress(WavedError, OSError):
            self.state_monitor.check_storage()
        # Before the hang-up, after which a client may copy the file or start the next daemon.
        with suppress(sqlite3.Error):
            checkpoint_database(self.journal.db)
        await asyncio.sleep(0)
        for peer in list(self.peers):
            peer.close()
        await asyncio.sleep(0)
        self.environments.remove_released()
        log.info("stopped")

    async def _reload_on(self, hangups: asyncio.Queue[None]) -> None:
        while True:
            await hangups.get()
            self._manager.notify("RELOADING=1")
            with suppress(WavedError):
                await self.reload()
            self._manager.notify("READY=1")

    async def _tidy(self) -> None:
        loop = asyncio.get_running_loop()
        while True:
            await asyncio.sleep(TIDY_SECONDS)
            for feature in self.features:
                loop.call_soon(feature.tidy)
            for peer in list(self.peers):
                peer.close_if_done()


def _log_stray_exception(loop: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
    log.error("unexpected_error", message=context["message"], exc_info=context.get("exception"))

"""Status, diagnosis, reloading and stopping."""

import asyncio
import os
import shutil
from contextlib import suppress
from pathlib import Path

import structlog

from waved import __version__
from waved.core.process_limits import has_stricter_limits
from waved.daemon.feature import Feature, handles
from waved.daemon.peer import Peer
from waved.jobs.runners.launcher import find_import_error
from waved.terminals.base import Caller
from waved_protocol.errors import WavedError
from waved_protocol.lines import PROTOCOL_VERSION
from waved_protocol.messages.base import Done
from waved_protocol.messages.daemon import (
    Diagnose,
    Diagnosis,
    Finding,
    HandOver,
    HandoverResult,
    Introduce,
    Reload,
    Shutdown,
    Snapshot,
    Status,
)
from waved_protocol.units import format_size

log = structlog.get_logger()

LOW_DISK_BYTES = 256 * 1024**2


class Control(Feature):
    name = "control"

    def notices(self) -> list[str]:
        problems = [self.daemon.journal.problem, self.daemon.jobs.check_installation()]
        if self.daemon.config_problem:
            problems.append(f"the old configuration is in use: {self.daemon.config_problem}")
        return [problem for problem in problems if problem]

    @handles(Status, writes=False)
    def snapshot(self, request: Status, peer: Peer) -> Snapshot:
        daemon = self.daemon
        daemon.journal.flush()
        states = {feature.name: feature.status() for feature in daemon.features}
        return Snapshot(
            seq=daemon.bus.head,
            version=__version__,
            protocol=PROTOCOL_VERSION,
            pid=os.getpid(),
            started_at=daemon.started_at,
            socket=daemon.socket_path,
            state_dir=str(daemon.state_dir),
            queues=daemon.jobs.queues.status(daemon.jobs.running()),
            jobs=dict(daemon.jobs.table.counts),
            terminals=[terminal.status() for terminal in daemon.terminals],
            subscribers=sum(other.subscription is not None for other in daemon.peers),
            notices=[notice for feature in daemon.features for notice in feature.notices()],
            features={name: state for name, state in states.items() if state is not None},
        )

    @handles(Introduce)
    async def introduce(self, request: Introduce, peer: Peer) -> Done:
        await self.daemon.terminals.around(Caller(peer.pid, request.env))
        return Done()

    async def diagnose(self) -> list[Finding]:
        try:
            self.daemon.state_monitor.repair_entries()
            self.daemon.jobs.require_installation()
        except WavedError as error:
            message, _, hint = error.message.partition("; ")
            subject = "storage" if error.code == "storage" else "installation"
            return [Finding("problem", subject, message, hint or None)]
        if cause := await find_import_error():
            message = f"runners cannot start: {cause}"
            return [Finding("problem", "installation", message, "install waved again")]
        free = shutil.disk_usage(self.daemon.state_dir).free
        room = f"{format_size(free)} free in {self.daemon.state_dir}"
        if self.daemon.journal.problem or free < LOW_DISK_BYTES:
            return [Finding("problem", "storage", room, "free space; `wavectl clean` may help")]
        return [Finding("ok", "storage", room)]

    @handles(Diagnose, writes=False)
    async def diagnosis(self, request: Diagnose, peer: Peer) -> Diagnosis:
        await self.daemon.terminals.settled()
        groups = await asyncio.gather(
            *(feature.diagnose() for feature in self.daemon.features),
            *(terminal.diagnose() for terminal in self.daemon.terminals),
        )
        return Diagnosis([finding for group in groups for finding in group])

    @handles(Reload, writes=False)
    async def reload_config(self, request: Reload, peer: Peer) -> Done:
        await self.daemon.reload()
        return Done()

    @handles(HandOver, writes=False)
    def hand_over(self, request: HandOver, peer: Peer) -> HandoverResult:
        daemon = self.daemon
        with suppress(WavedError):
            daemon.state_monitor.check_storage()
        reason = daemon.is_autostarted and self._find_handover_reason(peer)
        if reason and self._can_be_replaced(request):
            log.warning("handing_over", reason=reason, client_pid=peer.pid)
            daemon.stop()
        return HandoverResult(daemon.is_stopping)

    def _can_be_replaced(self, request: HandOver) -> bool:
        """Whether the caller's daemon would start, and continue this one's work."""
        daemon = self.daemon
        try:
            daemon.config_file.load()
        except WavedError:
            return False
        paths = (Path(request.state_dir), Path(request.config))
        return paths == (daemon.state_dir, daemon.config_file.path)

    def _find_handover_reason(self, peer: Peer) -> str | None:
        if has_stricter_limits(os.getpid(), peer.pid):
            return "the caller has a lower niceness or higher resource limits"
        return self.daemon.jobs.check_installation()

    @handles(Shutdown, writes=False)
    def shutdown(self, request: Shutdown, peer: Peer) -> Done:
        self.daemon.stop()
        return Done()


FEATURE = Control

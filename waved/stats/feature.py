"""The `stats` and `metrics` requests."""

from __future__ import annotations

import asyncio
from datetime import date, timedelta
from typing import TYPE_CHECKING

from waved.daemon.feature import Feature, handles
from waved.daemon.peer import Peer
from waved.jobs.admission import plain_name
from waved.stats import exposition
from waved.stats.ledger import Ledger, read_sums
from waved.stats.terminals import TerminalCounts
from waved.stats.totals import groups_of, total_of
from waved.store.database import DATABASE
from waved_protocol.messages.stats import Exposition, Metrics, Statistics, Stats

if TYPE_CHECKING:
    from waved.daemon.daemon import Daemon


class Counting(Feature):
    name = "stats"

    def __init__(self, daemon: Daemon) -> None:
        super().__init__(daemon)
        daemon.journal.writers.append(Ledger(daemon.jobs.table))
        self._terminals = TerminalCounts(daemon.bus, daemon.notes)
        self._database = daemon.state_dir / DATABASE

    def tidy(self) -> None:
        self._terminals.consumer.save()

    async def stop(self) -> None:
        self._terminals.consumer.close()

    @handles(Stats, writes=False)
    async def stats(self, request: Stats, peer: Peer) -> Statistics:
        plain_name("queue", request.queue or "")
        plain_name("agent", request.agent or "")
        self.daemon.journal.flush()
        return await asyncio.to_thread(self._statistics, request)

    def _statistics(self, request: Stats) -> Statistics:
        since = str(date.today() - timedelta(request.days - 1)) if request.days else None
        sums = read_sums(self._database, request.by, since, request.queue, request.agent)
        return Statistics(since, total_of(sums), [total for total, _ in groups_of(sums)])

    @handles(Metrics, writes=False)
    async def metrics(self, request: Metrics, peer: Peer) -> Exposition:
        self.daemon.journal.flush()
        families = [
            *exposition.daemon_metrics(self.daemon),
            *exposition.stream_metrics(self.daemon),
            *exposition.terminal_metrics(self.daemon, self._terminals.by_terminal),
        ]
        return Exposition("".join(families) + await asyncio.to_thread(self._job_metrics))

    def _job_metrics(self) -> str:
        return "".join(exposition.job_metrics(read_sums(self._database, ["queue", "agent"])))


FEATURE = Counting

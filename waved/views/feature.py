"""The `view` and `notify` requests, and the notification of a job that asked for one."""

from __future__ import annotations

import asyncio
import os
from contextlib import suppress
from typing import TYPE_CHECKING

import structlog

from waved.core.tasks import spawn
from waved.daemon.feature import Feature, handles
from waved.daemon.peer import Peer
from waved.jobs.hooks import JobHooks
from waved.jobs.model import Entry
from waved.panes.feature import PaneRequests
from waved.terminals.addressing import THIS, parse_address, pin_placement, placement_of, terminal_of
from waved.terminals.base import Affinity, Caller, PaneAddress, Placement, Terminal
from waved.terminals.capabilities import Notice, Notices, Opening, Panes, Preview, Previews, require
from waved.views.desktop import notify_desktop
from waved.views.notices import job_notice, notice
from waved.views.pager import pager_command
from waved.views.subjects import subject_of
from waved_protocol.errors import WavedError
from waved_protocol.messages.views import Notified, Notify, View, Viewed
from waved_protocol.text import printable

if TYPE_CHECKING:
    from waved.daemon.daemon import Daemon

log = structlog.get_logger()

DESKTOP = "desktop"


class Views(Feature, JobHooks):
    name = "views"

    def __init__(self, daemon: Daemon) -> None:
        super().__init__(daemon)
        # One at a time: cancelling a thousand jobs must not start a thousand programs at once.
        self._announcing = asyncio.Lock()
        daemon.jobs.hooks.append(self)

    async def _terminal(self, caller: Caller, name: str | None) -> Terminal | None:
        """The one named, else the one that the caller sits in."""
        terminal, affinity = await self.daemon.terminals.around(caller)
        if name:
            return self.daemon.terminals.get(name)
        return terminal if affinity == Affinity.INSIDE else None

    @handles(View, writes=False)
    async def view(self, request: View, peer: Peer) -> Viewed:
        what, caller = subject_of(request, self.daemon.jobs), Caller(peer.pid, request.env)
        terminal = await self._terminal(caller, request.on or terminal_of(request.target))
        wanted = placement_of(request)
        if isinstance(terminal, Previews) and isinstance(terminal, Panes):
            where = await pin_placement(terminal, caller, wanted)
            self.daemon.feature(PaneRequests).driving(peer, terminal)
            pane = await terminal.preview(caller, where, what)
        elif what.ai:
            raise WavedError("unsupported", "--ai needs Wave Terminal, whose sidebar it fills")
        elif what.is_url or not (isinstance(terminal, Panes) or wanted != Placement()):
            return Viewed(subject=what.subject)
        elif terminal is None:
            raise WavedError("bad_request", "a placement needs a terminal; name one with --on")
        else:
            self.daemon.feature(PaneRequests).driving(peer, terminal)
            pane = await _page(require(terminal, Panes, "open panes"), caller, wanted, what)
        address = str(pane) if pane else None
        return Viewed(subject=what.subject, terminal=terminal.name, address=address)

    @handles(Notify, writes=False)
    async def notify(self, request: Notify, peer: Peer) -> Notified:
        caller = Caller(peer.pid, request.env)
        terminal = await self._terminal(caller, request.on)
        words = notice(request.title, request.message, request.failed)
        return Notified(await _deliver(terminal, caller, words))

    def finished(self, entry: Entry) -> None:
        job = entry.job
        if not job.notify:
            return
        pane = entry.plan.caller_pane or (parse_address(job.pane) if job.pane else None)
        terminal, env = pane.terminal if pane else job.terminal, {}
        with suppress(OSError):
            env = self.daemon.environments.load(entry.plan.environment)
        words = job_notice(job, pane)
        self.daemon.journal.after_commit(lambda: spawn(self._announce(terminal, env, words)))

    async def _announce(self, terminal: str, env: dict[str, str], words: Notice) -> None:
        async with self._announcing:
            try:
                await self.daemon.terminals.settled()
                await _deliver(self.daemon.terminals.find(terminal), Caller(env=env), words)
            except WavedError as error:
                log.warning("notification_lost", title=words.title, why=error.message)


async def _page(terminal: Panes, caller: Caller, wanted: Placement, what: Preview) -> PaneAddress:
    # Beside the caller: an unplaced pane would open in a background tab, where nobody looks.
    if wanted == Placement() and await terminal.locate(caller):
        wanted = Placement(target=THIS)
    opening = Opening(
        argv=pager_command(what.subject, caller.env, own_pane=True),
        title=printable(os.path.basename(what.subject), 60),
    )
    return await terminal.open_pane(caller, await pin_placement(terminal, caller, wanted), opening)


async def _deliver(terminal: Terminal | None, caller: Caller, words: Notice) -> str:
    """Through the terminal if it can and somebody is there, else through the desktop."""
    refusal = None
    try:
        if isinstance(terminal, Notices) and await terminal.notify(caller, words):
            return terminal.name
    except WavedError as error:
        refusal = error
    try:
        await notify_desktop(words, caller.env)
    except WavedError as error:
        raise refusal or error from None
    return DESKTOP


FEATURE = Views

"""Tells the events that rules must not react to, so that no rule can feed itself or another.

Jobs, waves and published events name their origin. A terminal's events do not, so what a rule's
job does to a terminal is noted here, and the events that follow are known by place and time.
"""

from __future__ import annotations

import asyncio
from contextlib import suppress
from typing import TYPE_CHECKING

from waved.core.clock import now_ms
from waved.core.tasks import spawn
from waved.daemon.peer import Peer
from waved.jobs.hooks import JobHooks
from waved.jobs.model import Entry
from waved.terminals.base import Caller, PaneAddress
from waved.terminals.capabilities import Panes
from waved_protocol.errors import WavedError
from waved_protocol.messages.events import Event

if TYPE_CHECKING:
    from waved.daemon.daemon import Daemon

# How long a terminal may take to report a change, or a shell to draw its next prompt.
ECHO_MS = 2000
# A pane that never finishes a command, or that was closed, is forgotten after this.
TYPED_MS = 24 * 3600 * 1000
# Longer than the rules ever lag behind the stream.
EXPIRY_SECONDS = 60

_NOTE = "rules:hushed"
_REARRANGING = frozenset(
    {"layout_changed", "terminal_connected", "terminal_disconnected"}
    | {"title_changed", "cwd_changed"}
)


def evident_cause(event: Event) -> str | None:
    """Why the event is ignored, if the event itself shows it."""
    if event.get("origin") == "rule":
        return "a rule caused it"
    if "pane_id" in event and "job" in event:
        return "it comes from a runner's pane"
    return None


class Causes(JobHooks):
    def __init__(self, daemon: Daemon) -> None:
        self._daemon = daemon
        self._hushed = daemon.notes.get(_NOTE, dict[str, int], dict[str, int]())
        """Until when, by a pane's address or a terminal's name."""
        self._runner_panes: dict[str, str] = {}
        """The panes that rules' jobs ran in, with their terminals."""

    def driven(self, peer: Peer, terminal: str, pane: PaneAddress | None) -> None:
        """A client types into a pane, or rearranges a terminal."""
        parent = self._daemon.jobs.admission.job_around(peer)
        if parent and parent.job.origin == "rule":
            self._hush(str(pane or terminal), TYPED_MS if pane else ECHO_MS)

    def dispatching(self, entry: Entry) -> None:
        if entry.job.origin == "rule" and entry.job.pane:
            self._notice_closed_panes()
            self._runner_panes[entry.job.pane] = entry.job.terminal
            self._hush(entry.job.terminal, ECHO_MS)

    def by_rule(self, event: Event) -> bool:
        """Whether a terminal's event follows from a rule's job. Give it every one, in order."""
        terminal = event.get("terminal", "")
        if "pane_id" in event:
            pane = PaneAddress(terminal, event.get("session", ""), event["pane_id"])
            if event["ts"] <= self._hushed.get(str(pane), 0):
                if event["type"] == "command_finished":
                    spawn(self._release(pane))
                return True
        if event["type"] not in _REARRANGING:
            return False
        self._notice_closed_panes()
        return event["ts"] <= self._hushed.get(terminal, 0) or self._opening_in(terminal)

    def _opening_in(self, terminal: str) -> bool:
        return any(
            (entry.job.origin, entry.job.state, entry.job.terminal) == ("rule", "queued", terminal)
            for entry in self._daemon.jobs.active()
        )

    def _notice_closed_panes(self) -> None:
        for pane in self._runner_panes.keys() - map(str, self._daemon.terminals.runner_panes()):
            self._hush(self._runner_panes.pop(pane), ECHO_MS)

    async def _release(self, pane: PaneAddress) -> None:
        """The job may have typed several commands, so wait until none is left."""
        terminal, until = self._daemon.terminals.find(pane.terminal), self._hushed.get(str(pane), 0)
        if isinstance(terminal, Panes):
            with suppress(WavedError):
                await terminal.wait_idle(Caller(), pane)
        if self._hushed.get(str(pane)) == until > now_ms() + ECHO_MS:
            self._hush(str(pane), ECHO_MS)

    def _hush(self, place: str, milliseconds: int) -> None:
        now = now_ms()
        self._hushed = {name: end for name, end in self._hushed.items() if end > now - ECHO_MS}
        self._hushed[place] = now + milliseconds
        self._daemon.notes.set(_NOTE, self._hushed)
        if milliseconds == ECHO_MS:
            loop = asyncio.get_running_loop()
            loop.call_later(EXPIRY_SECONDS, self._remove_expired, place, self._hushed[place])

    def _remove_expired(self, place: str, end: int) -> None:
        """An expired entry would apply again if the clock were set back."""
        if self._hushed.get(place) == end:
            del self._hushed[place]
            self._daemon.notes.set(_NOTE, self._hushed)

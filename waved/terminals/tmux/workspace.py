"""The sessions and panes of one tmux server as last seen, and the events that changes make."""

import time
from collections import defaultdict

from waved.terminals.base import PaneAddress, TerminalHost
from waved.terminals.pane_state import PaneState
from waved.terminals.tmux.client import ControlClient
from waved.terminals.tmux.listing import PaneRow, SessionRow
from waved.terminals.tmux.pane import WatchedPane

Layout = list[tuple[str, int, bool, str, int]]


class Workspace:
    """Sessions are keyed by tmux's id, which survives renaming."""

    def __init__(self, terminal: str, host: TerminalHost) -> None:
        self.clients: dict[str, ControlClient] = {}
        self.sessions: dict[str, SessionRow] = {}
        self.panes: dict[int, WatchedPane] = {}
        self._terminal, self._host = terminal, host
        self._former_names: dict[str, str] = {}
        self._layouts: dict[str, Layout] = {}
        self._newest_listed = -1
        self._announced: set[str] = set()
        self._watched_before, self._born = host.recall(terminal), time.time()

    def session_id(self, name: str) -> str | None:
        """A former name still counts until another session takes it, so addresses stay valid."""
        named = (row.id for row in self.sessions.values() if row.name == name)
        return next(named, self._former_names.get(name))

    def attached(self, client: ControlClient) -> None:
        session = self.sessions[client.session_id]
        self.clients[session.id] = client
        if session.id in self._announced:
            self._emit("gap", session, reason="tmux detached waved")
        else:
            self._announced.add(session.id)
            self._emit("terminal_connected", session)
            self._note_downtime(session)

    def _note_downtime(self, session: SessionRow) -> None:
        """A session that is older than this daemon, in a server that an earlier one watched."""
        if self._watched_before == session.server and session.created <= self._born:
            self._emit("gap", session, reason="the daemon was not running")
        self._host.remember(self._terminal, session.server)

    def set_sessions(self, sessions: dict[str, SessionRow], reason: str) -> None:
        for old in self.sessions.values():
            if old.id not in sessions:
                self._layouts.pop(old.id, None)
                if old.id in self._announced:
                    self._announced.remove(old.id)
                    self._emit("terminal_disconnected", old, reason=reason)
            elif sessions[old.id].name != old.name:
                self._former_names[old.name] = old.id
                self._emit("layout_changed", sessions[old.id], renamed_from=old.name)
        self._former_names = {n: id_ for n, id_ in self._former_names.items() if id_ in sessions}
        self.sessions = sessions

    def set_panes(self, rows: list[PaneRow], known: set[int]) -> None:
        """`known` were watched when the list was asked for; others may be newer than it is."""
        holders: dict[int, list[PaneRow]] = defaultdict(list)
        layouts: dict[str, Layout] = defaultdict(list)
        for row in sorted(rows, key=lambda row: row.age):
            if row.session_id in self.sessions:
                holders[row.id].append(row)
                if row.active:
                    layouts[row.session_id].append(
                        (row.window_id, row.window_index, row.window_active, row.layout, row.id)
                    )
        for pane_id in known - holders.keys():
            self._forget(pane_id, ended=all(row.id != pane_id for row in rows))
        for held in holders.values():
            self._update(held)
        for session_id, layout in layouts.items():
            if self._layouts.get(session_id, layout) != layout:
                self._emit("layout_changed", self.sessions[session_id])
        self._layouts = dict(layouts)
        self._newest_listed = max((row.id for row in rows), default=-1)

    def _update(self, held: list[PaneRow]) -> None:
        row = held[0]
        pane = self.panes.get(row.id) or self._watch(row.id, row.session_id)
        state = pane.tracker.state
        if not pane.pid and state.phase != "new":
            state.cwd, state.title = state.cwd or row.cwd or None, state.title or row.title
        pane.pid, pane.sessions = row.pid, [row.session_id for row in held]
        address = PaneAddress(self._terminal, self.sessions[row.session_id].name, row.id)
        # Job records name a runner's pane, whatever its session is called later.
        if pane.address != address and pane.address not in self._host.runner_panes():
            pane.address = address
        clients = [self.clients[id_] for id_ in pane.sessions if id_ in self.clients]
        for client in clients:
            client.paused.setdefault(row.id, False)
        if clients and pane.source not in clients:
            self._hand_over(pane, clients[0])
        self._steer(pane)

    def _hand_over(self, pane: WatchedPane, client: ControlClient) -> None:
        before, pane.source = pane.source, client
        if before is not None:
            moved = before.session_id != client.session_id
            pane.lost("the pane left the session that it was watched through" if moved else None)

    def _watch(self, pane_id: int, session_id: str) -> WatchedPane:
        address = PaneAddress(self._terminal, self.sessions[session_id].name, pane_id)
        from_birth = session_id in self._layouts and pane_id > self._newest_listed
        state = PaneState(phase="new" if from_birth else "unknown")
        pane = self.panes[pane_id] = WatchedPane(address, state, self._host, self._steer)
        return pane

    def _forget(self, pane_id: int, ended: bool) -> None:
        pane = self.panes.pop(pane_id)
        pane.close(ended)
        pane.source = None
        if ended:
            for client in self.clients.values():
                client.paused.pop(pane_id, None)
        self._steer(pane)

    def _steer(self, pane: WatchedPane) -> None:
        """Pause the pane for every client but its source.

        That includes a client whose session the pane has left: tmux would keep all the pane's
        later output for it.
        """
        pane_id = int(pane.address.pane_id)
        for client in self.clients.values():
            pause = pane.throttled or client is not pane.source
            if client.paused.get(pane_id, pause) != pause:
                client.paused[pane_id] = pause
                client.tell(
                    "refresh-client", "-A", f"%{pane_id}:{'pause' if pause else 'continue'}"
                )

    def output(self, client: ControlClient, pane_id: int, data: bytes) -> None:
        pane = self.panes.get(pane_id) or self._watch(pane_id, client.session_id)
        client.paused.setdefault(pane_id, False)
        source = pane.source
        if source is None or (source is not client and source.session_id == client.session_id):
            self._hand_over(pane, client)
        if pane.source is client:
            pane.feed(data)

    def paused(self, client: ControlClient, pane_id: int) -> None:
        """tmux gave up on output that we did not read in time."""
        client.paused[pane_id] = True
        pane = self.panes.get(pane_id) or self._watch(pane_id, client.session_id)
        if pane.source in (None, client):
            pane.throttle()

    def clear(self, reason: str | None = None) -> None:
        """The server is gone. Without a reason it is the daemon that goes, which is no event."""
        for pane_id in list(self.panes):
            self._forget(pane_id, ended=False)
        if reason is None:
            self._announced.clear()
        self.set_sessions({}, reason or "")

    def _emit(self, event_type: str, session: SessionRow, **fields: object) -> None:
        self._host.emit(event_type, self._terminal, session=session.name, **fields)

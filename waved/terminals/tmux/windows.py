"""Tabs, which tmux calls windows, and the actions that its keys are usually bound to."""

from itertools import pairwise

from waved.terminals.base import Caller, Placement
from waved.terminals.capabilities import Actions, Opening, Tabs
from waved.terminals.tmux.control import literal
from waved.terminals.tmux.hosting import Hosting
from waved_protocol.messages.panes import Tab

_ACTIONS = {
    "split-h": ("split-window", "-h"),
    "split-v": ("split-window", "-v"),
    "next-pane": ("select-pane",),
    "zoom": ("resize-pane", "-Z"),
    "focus-left": ("select-pane", "-L"),
    "focus-down": ("select-pane", "-D"),
    "focus-up": ("select-pane", "-U"),
    "focus-right": ("select-pane", "-R"),
    "new-window": ("new-window",),
    "next-window": ("next-window",),
    "prev-window": ("previous-window",),
    "goto-window": ("select-window",),
}


class Windows(Hosting, Tabs, Actions):
    async def list_tabs(self, caller: Caller, session: str) -> list[Tab]:
        rows = await self.rows("-s", "-t", f"{await self.session_id(session)}:")
        return [
            Tab(
                terminal=self.name,
                session=row.session_name,
                id=row.window_id,
                number=row.window_index,
                name=row.window_name,
                active=row.window_active,
            )
            for row in rows
            if row.active
        ]

    async def create_tab(self, caller: Caller, session: str, opening: Opening) -> str:
        return (await self.spawn(Placement(session=session), opening)).window_id

    async def rename_tab(self, caller: Caller, tab: Tab, name: str) -> None:
        await self.server.client().ask(("rename-window", "-t", tab.id, "--", literal(name)))

    async def move_tab(self, caller: Caller, tab: Tab, number: int) -> None:
        """By swaps, which keep the numbers in use as they are, gaps included."""
        session_id, tabs = (
            await self.session_id(tab.session),
            await self.list_tabs(caller, tab.session),
        )
        low, high = sorted((tab.number, number))
        way = [f"{session_id}:{other.number}" for other in tabs if low <= other.number <= high]
        if number < tab.number:
            way.reverse()
        await self.server.client().ask(
            *(("swap-window", "-s", here, "-t", there) for here, there in pairwise(way)),
            *(("select-window", "-t", f"{session_id}:{t.id}") for t in tabs if t.active),
        )

    async def delete_tab(self, caller: Caller, tab: Tab, last: bool, force: bool) -> None:
        """Unlinking spares a window that other sessions also hold."""
        target = f"{await self.session_id(tab.session)}:{tab.id}"
        await self.server.client().ask(("unlink-window", "-k", "-t", target))

    async def act(self, caller: Caller, session: str, action: str, number: int | None) -> None:
        within = {"next-pane": ".+", "goto-window": f"={number}"}.get(action, "")
        target = f"{await self.session_id(session)}:{within}"
        await self.server.client().ask((*_ACTIONS[action], "-t", target))

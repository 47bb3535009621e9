"""Tabs, in the builds of Wave whose `wsh` has them."""

from msgspec import Struct

from waved.terminals.base import Caller, Placement
from waved.terminals.capabilities import Opening, Tabs
from waved.terminals.wave.panes import WavePanes
from waved_protocol.errors import WavedError
from waved_protocol.messages.panes import Tab


class _Created(Struct):
    tabid: str


class _Listed(_Created):
    name: str
    num: int
    active: bool = False


class WaveTabs(WavePanes, Tabs):
    async def _anchor(self, session: str) -> str:
        """`wsh tab` acts on the workspace of the block that calls it, which must be alive."""
        await self._wsh.require_fork("using tabs")
        return (await self._any_block(session)).id

    async def list_tabs(self, caller: Caller, session: str) -> list[Tab]:
        anchor = await self._anchor(session)
        return [
            Tab(
                terminal=self.name,
                session=session,
                id=tab.tabid,
                number=tab.num,
                name=tab.name,
                active=tab.active,
            )
            for tab in await self._wsh.json(list[_Listed], "tab", "list", "--json", block=anchor)
        ]

    async def create_tab(self, caller: Caller, session: str, opening: Opening) -> str:
        # Empty at first, so that its shell is a block that waved made and may close.
        arguments = ["tab", "create", "--json", "--empty"]
        arguments += [] if opening.focus else ["--no-activate"]
        arguments += ["--", opening.title] if opening.title else []
        created = await self._wsh.json(_Created, *arguments, block=await self._anchor(session))
        await self._open(Placement(session=session, tab=created.tabid), opening)
        return created.tabid

    async def rename_tab(self, caller: Caller, tab: Tab, name: str) -> None:
        await self._wsh("tab", "rename", "--", tab.id, name, block=await self._anchor(tab.session))

    async def move_tab(self, caller: Caller, tab: Tab, number: int) -> None:
        await self._wsh("tab", "move", tab.id, str(number), block=await self._anchor(tab.session))

    async def delete_tab(self, caller: Caller, tab: Tab, last: bool, force: bool) -> None:
        blocks = await self._blocks.within(tab.session)
        if not force and any(block.tab == tab.id and not block.is_ours for block in blocks):
            message = f"tab {tab.name!r} holds blocks that waved did not make; use --force"
            raise WavedError("denied", message)
        arguments = ["tab", "delete", tab.id, *(["--close-window"] if last else [])]
        await self._wsh(*arguments, block=await self._anchor(tab.session))

"""Wave's own ways to show a result: preview and web blocks, the AI sidebar, notifications."""

import contextlib

from waved.terminals.base import Caller, PaneAddress, Placement
from waved.terminals.capabilities import Notice, Notices, Preview, Previews
from waved.terminals.wave.blocks import reference
from waved.terminals.wave.hosting import WaveHosting
from waved.terminals.wave.wsh import WshError
from waved_protocol.errors import WavedError


class WaveViews(WaveHosting, Previews, Notices):
    async def preview(self, caller: Caller, where: Placement, what: Preview) -> PaneAddress | None:
        where = await self._complete(caller, where)
        tab = where.tab or ""
        if what.ai:
            # Never submitted: what leaves the machine is for the user to decide.
            question = ["-m", what.message] if what.message else []
            await self._wsh("ai", *question, "--", what.subject, tab=tab)
            return None
        view, key = ("web", "url") if what.is_url else ("preview", "file")
        try:
            # Unlike `wsh view`, this tells which block it made.
            block = await self._blocks.create(where, view, {key: what.subject})
        except WshError as error:
            if "unknown command" not in error.said:
                raise
            await self._wsh("view", what.subject, tab=tab)
            return None
        await self._give_focus_back(block)
        return self._address(block)

    async def notify(self, caller: Caller, notice: Notice) -> bool:
        await self._wsh("notify", "-t", notice.title, "--", notice.message)
        # The caller's block outlasts a job's, which closes soon after the job.
        here = await self.locate(caller)
        pane = here.pane if here else notice.pane
        if pane and pane.terminal == self.name:
            icon, color = ("circle-xmark", "red") if notice.failed else ("circle-check", "green")
            with contextlib.suppress(WavedError):  # Older builds have no badges.
                await self._wsh("badge", icon, *reference(pane.pane_id), "--color", color)
        return True

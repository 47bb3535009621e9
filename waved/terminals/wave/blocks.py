"""Finds, makes and deletes Wave's blocks, always by uuid: numbers shift with the layout."""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

from msgspec import Struct

from waved.terminals.addressing import no_such_pane
from waved.terminals.base import PaneAddress, Placement
from waved.terminals.wave.config import Seat
from waved.terminals.wave.wsh import Wsh, WshError
from waved_protocol.errors import WavedError

NOT_STARTED = "Wave starts a block only once its tab has been shown"

# In the block's metadata, so that it outlasts both the daemon and Wave.
_MADE_BY_WAVED = "waved:made"
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")


class Block(Struct, rename={"id": "blockid", "workspace": "workspaceid", "tab": "tabid"}):
    id: str
    workspace: str
    tab: str
    meta: dict[str, Any] = {}
    view: str = ""

    @property
    def is_ours(self) -> bool:
        return self.meta.get(_MADE_BY_WAVED) is True

    @property
    def is_terminal(self) -> bool:
        return (self.text("view") or self.view) == "term"

    def text(self, *keys: str) -> str | None:
        """The first of these entries that is text. Anyone may write anything to metadata."""
        return next((self.meta[key] for key in keys if isinstance(self.meta.get(key), str)), None)


def reference(block_id: int | str) -> tuple[str, str]:
    """The one form that `wsh` takes without a lookup, and never mistakes for the caller's block."""
    return "-b", f"block:{block_id}"


def command_line(argv: Sequence[str], env: Mapping[str, str]) -> str:
    """`argv` for the user's shell, since Wave's own quoting of `cmd:args` loses empty ones.

    With `exec`, the program is the one process that Wave signals when the block closes.
    """
    assignments = [f"{name}={_quoted(value)}" for name, value in env.items()]
    return " ".join([*assignments, "exec", *map(_quoted, argv)])


def _quoted(word: str) -> str:
    """For bash, zsh and fish, which alone reads a backslash as an escape between single quotes."""
    return "'" + re.sub(r"['\\]", r"'\\\g<0>'", word) + "'"


def _pairs(meta: Mapping[str, object]) -> list[str]:
    """`wsh` guesses the type of a value unless it is JSON."""
    pairs = [f"{k}={json.dumps(v, ensure_ascii=False)}" for k, v in meta.items() if v is not None]
    try:
        "".join(pairs).encode()
    except UnicodeEncodeError:
        raise WavedError("bad_request", "Wave takes only names and text that are UTF-8") from None
    return pairs


class Blocks:
    def __init__(self, wsh: Wsh) -> None:
        self._wsh = wsh
        self.known: dict[str, Block] = {}
        """As last listed, made or named by a caller."""

    @property
    def workspaces(self) -> list[str]:
        return sorted({block.workspace for block in self.known.values()})

    def note(self, seat: Seat) -> None:
        if seat.block and seat.workspace:
            self.known.setdefault(seat.block, Block(seat.block, seat.workspace, seat.tab))

    async def everywhere(self) -> list[Block]:
        """Wave lists a workspace that has no name only to those who know its id."""
        blocks = await self._list(None)
        for unnamed in sorted(set(self.workspaces) - {block.workspace for block in blocks}):
            blocks += await self._list(unnamed)
        return blocks

    async def within(self, workspace: str) -> list[Block]:
        return await self._list(workspace)

    async def find(self, pane: PaneAddress) -> Block:
        for block in await self._list(pane.session):
            if block.id == pane.pane_id:
                return block
        raise no_such_pane(pane)

    async def _list(self, workspace: str | None) -> list[Block]:
        before = [b for b in self.known.values() if workspace in (None, b.workspace)]
        narrowed = ["--workspace", workspace] if workspace else []
        try:
            blocks = await self._wsh.json(list[Block], "blocks", "list", "--json", *narrowed)
        except WshError as error:
            if "no workspaces found" in error.said:
                # Stock Wave lists nothing until some workspace has a name.
                blocks = [block for old in before if (block := await self._ask_about(old))]
            elif "failed to list blocks" in error.said:
                blocks = []
            else:
                raise
        covered = {workspace, *(block.workspace for block in blocks)}
        for block in before:
            if block.workspace in covered:
                self.known.pop(block.id, None)
        self.known |= {block.id: block for block in blocks}
        return blocks

    async def _ask_about(self, block: Block) -> Block | None:
        try:
            meta = await self._wsh.json(dict[str, Any], "getmeta", *reference(block.id))
        except WshError as error:
            if error.code != "not_found":
                raise
            return None
        return Block(block.id, block.workspace, block.tab, meta)

    async def create(self, where: Placement, view: str, meta: Mapping[str, object]) -> Block:
        """Make a block in `where.tab`, which is set, marked as waved's from its first moment."""
        meta = {**meta, _MADE_BY_WAVED: True}
        if view != "web":
            meta["connection"] = self._wsh.seat.connection or None
        split = []
        if where.target is not None:
            split = ["--target", f"block:{where.target}", "--position", where.position or "right"]
            split += ["--size", str(where.size)] if where.size else []
        return await self._make(where, meta, "createblock", view, *_pairs(meta), *split)

    async def run(self, where: Placement, command: str) -> Block:
        """Make a command's block with `wsh run`, for builds without the hidden `createblock`."""
        meta = {_MADE_BY_WAVED: True}
        block = await self._make(where, meta, "run", "-x", "--delay", "0", "-c", command)
        await self._wsh("setmeta", *reference(block.id), *_pairs(meta))
        return block

    async def _make(self, where: Placement, meta: Mapping[str, object], *arguments: str) -> Block:
        assert where.session and where.tab
        output = await self._wsh(*arguments, tab=where.tab)
        if not (found := _UUID.search(output.decode(errors="replace"))):
            raise WavedError("unsupported", f"wsh {arguments[0]} did not name the new block")
        block = self.known[found[0]] = Block(found[0], where.session, where.tab, dict(meta))
        return block

    async def focus(self, block: Block) -> None:
        await self._wsh("focusblock", *reference(block.id), tab=block.tab)

    async def delete(self, block: Block) -> None:
        if not block.is_ours:
            message = f"waved did not make block {block.id}, so it will not close it; do so in Wave"
            raise WavedError("denied", message)
        # Given as an argument, the id is ignored and the caller's own block is deleted.
        await self._wsh("deleteblock", *reference(block.id), block=block.id)

"""What a block has printed, read from Wave's 2 MiB record of it.

Replaying the record tells whether a command runs, where, and what the last one printed, also for
commands that began before the daemon did, and in tabs that Wave has not loaded.
"""

import asyncio
import contextlib
import re
from collections.abc import AsyncIterator

from waved.core.osc import OscScanner
from waved.core.plain_text import plain_text
from waved.terminals.pane_state import PaneState
from waved.terminals.tracker import PaneTracker
from waved.terminals.wave.blocks import reference
from waved.terminals.wave.wsh import Wsh, WshError

_RING_BYTES = 2 * 1024 * 1024
# Enough of the old end to find it again once the ring has wrapped.
_OVERLAP_BYTES = 16 * 1024
# Wave's last words in a block. The two for a command come in either order.
_EXITED = re.compile(
    r"(?:process finished with exit code = (?P<code>-?\d+)\s*(?:\[command exited.*\])?"
    r"|\[shell terminated.*\])\s*\Z"
)


async def read_record(wsh: Wsh, block_id: str) -> bytes:
    """Empty for a block that has not started."""
    try:
        return await wsh("readfile", *reference(block_id), "term")
    except WshError as error:
        if error.said.startswith("[error]") or error.code == "unsupported":
            return b""
        raise


def last_lines(record: bytes, count: int) -> list[str]:
    end = b"\n".join(record.rsplit(b"\n", count)[-count:])
    text = plain_text(b"".join(p for p in OscScanner().feed(end) if isinstance(p, bytes)))
    return text.split("\n")


class History:
    def __init__(self, wsh: Wsh, block_id: str) -> None:
        self._wsh = wsh
        self._block_id = block_id
        self._length = 0
        self._end = b""
        self._reading = asyncio.Lock()
        self.tracker = PaneTracker(PaneState(phase="new"))
        self.exited = False
        """Whether the block's own process has ended."""
        self.exit_code: int | None = None
        """Of that process, if it was a command that no signal ended."""
        self.keyboard = asyncio.Lock()
        """Held while typing, so that two long texts do not mix."""

    @property
    def started(self) -> bool:
        return self._length > 0

    @property
    def flooded(self) -> bool:
        """Whether a whole record's worth has been printed with no prompt: a command runs."""
        return self.tracker.state.phase == "unknown"

    async def catch_up(self) -> bytes:
        """Feed the tracker what is new, and return the whole record."""
        async with self._reading:
            record = await read_record(self._wsh, self._block_id)
            if not record:
                return record
            overlap = record.rfind(self._end, 0, self._length)
            if not self.started and len(record) >= _RING_BYTES:
                self.tracker.state.phase = "unknown"
            elif overlap < 0:
                self.tracker.lost()
            self.tracker.feed(record[overlap + len(self._end) :] if overlap >= 0 else record)
            self._length, self._end = len(record), record[-_OVERLAP_BYTES:]
            farewell = _EXITED.search("\n".join(last_lines(self._end, 8)))
            code = (farewell and farewell["code"]) or ""
            self.exited, self.exit_code = bool(farewell), int(code) if code.isdigit() else None
            return record

    @contextlib.asynccontextmanager
    async def typing(self, text: str) -> AsyncIterator[None]:
        """Once `text` has gone in, the block is busy until its lines have run."""
        async with self._reading:
            yield
            self.tracker.sent(text.encode())

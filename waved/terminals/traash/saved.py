"""What connections leave with the keeper for the next daemon. It is never written to disk."""

import msgspec
from msgspec import Struct

from waved.terminals.pane_state import PaneState
from waved_protocol import codec
from waved_protocol.traash.payloads import Listing


class SavedPane(Struct, omit_defaults=True):
    tracker: PaneState
    window: int | None = None
    cols: int | None = None
    rows: int | None = None
    pid: int | None = None


class SavedLayout(Struct):
    panes: dict[int, SavedPane] = {}
    windows: dict[int, str] = {}
    window_count: int = 0
    highest_pane: int = 0
    every_pane_known: bool = False


class SavedControl(Struct, tag="control 1"):
    endpoint: str
    identity: tuple[int, int] | None
    listing: Listing = Listing()


class SavedSession(Struct, tag="session 1"):
    name: bytes
    password_digest: bytes = b""
    role: int | None = None
    layout: SavedLayout = msgspec.field(default_factory=SavedLayout)


_decoder: codec.Decoder[SavedControl | SavedSession] = codec.Decoder(SavedControl | SavedSession)


def decode(state: bytes) -> SavedControl | SavedSession | None:
    """`None` for the state of another version of waved."""
    try:
        return _decoder.decode(state)
    except msgspec.DecodeError:
        return None

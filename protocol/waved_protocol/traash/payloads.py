"""What the server's frames hold. Decoders raise `ValueError` for a payload that is malformed."""

import contextlib
import struct
from typing import Any

import msgspec
from msgspec import Struct

from waved_protocol.traash.frames import MAX_LIST_BYTES

_CELL_BYTES = 16


class MuxEvent(Struct, gc=False):
    type: str
    ts: int | None = None
    pane_id: int = 0
    cwd: str | None = None
    title: str | None = None


class Cursor(Struct):
    x: int = 0
    y: int = 0


class PaneView(Struct):
    id: int
    title: str = ""
    cwd: str = ""
    cols: int = 0
    rows: int = 0
    cursor: Cursor = msgspec.field(default_factory=Cursor)
    text: str = ""


class Window(Struct):
    id: int
    name: str = ""


class State(Struct):
    """The active window."""

    window: Window
    panes: list[PaneView]


class WindowLayout(Window):
    active_position: int = 1
    """Of the pane with the focus, from 1."""
    pane_count: int = 0
    panes: list[PaneView] = []


class Layout(Struct):
    """A snapshot without its cells. One that was cut has fewer windows and panes than it counts."""

    window_count: int = 0
    windows: list[WindowLayout] = []
    complete: bool = False


class Listing(Struct, frozen=True):
    """The sessions, newest first. A name can occur twice."""

    names: tuple[str, ...] = ()
    encrypted: frozenset[str] = frozenset()
    complete: bool = True
    """False if the oldest may be missing: the server cuts the list at 511 bytes."""


_events = msgspec.json.Decoder(MuxEvent)
_states = msgspec.json.Decoder(State)


def _decode_json[T](decoder: msgspec.json.Decoder[T], payload: bytes) -> T:
    try:
        # The server copies titles and folders as they are, valid UTF-8 or not.
        return decoder.decode(payload.decode(errors="replace"))
    except RecursionError:
        raise ValueError("the JSON is nested too deeply") from None


def decode_event(payload: bytes) -> MuxEvent:
    return _decode_json(_events, payload)


def decode_state(payload: bytes) -> State:
    return _decode_json(_states, payload)


def decode_listing(payload: bytes) -> Listing:
    *lines, last = payload.decode(errors="surrogateescape").split("\n")
    complete = len(payload) < MAX_LIST_BYTES
    if last and complete:
        lines.append(last)
    return Listing(
        tuple(line.removesuffix(" *") for line in lines),
        frozenset(line.removesuffix(" *") for line in lines if line.endswith(" *")),
        complete,
    )


class _Fields:
    def __init__(self, data: bytes) -> None:
        self._data = data
        self.position = 0

    def take(self, layout: str) -> tuple[Any, ...]:
        values = struct.unpack_from("<" + layout, self._data, self.position)
        self.position += struct.calcsize("<" + layout)
        return values

    def text(self) -> str:
        value: bytes = self.take(f"{self.take('H')[0]}s")[0]
        return value.decode(errors="replace")


def decode_layout(snapshot: bytes) -> Layout:
    """As much as `snapshot` holds; it may stop anywhere."""
    layout = Layout()
    fields = _Fields(snapshot)
    with contextlib.suppress(struct.error, OverflowError):
        fields.take("4x")
        fields.text()
        (layout.window_count,) = fields.take("4xI")
        for _ in range(layout.window_count):
            window = WindowLayout(fields.take("I")[0], fields.text(), *fields.take("II"))
            layout.windows.append(window)
            for _ in range(window.pane_count):
                window.panes.append(_pane(fields))
        layout.complete = bool(layout.windows)
    return layout


def _pane(fields: _Fields) -> PaneView:
    (pane_id,) = fields.take("i16x")
    title = fields.text()
    cols, rows, x, y, old_lines, old_cols = fields.take("6I8x")
    fields.text()
    cwd = fields.text()
    cells = cols * rows + old_lines * (old_cols or cols)
    fields.position += cells * _CELL_BYTES + rows + old_lines
    return PaneView(pane_id, title, cwd, cols, rows, Cursor(x, y))

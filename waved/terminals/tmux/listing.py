"""tmux's lists of sessions, panes and clients, as structs. A field's name is its tmux format."""

import secrets

import msgspec
from msgspec import Struct, field

from waved_protocol.messages.panes import CursorPosition

# Titles and folders may hold any character, newlines too, but cannot guess this.
_SEPARATOR = f"|{secrets.token_hex(6)}|"


class SessionRow(Struct):
    id: str = field(name="session_id")
    name: str = field(name="session_name")
    created: int = field(name="session_created")
    activity: int = field(name="session_activity")
    destroy_unattached: str = field(name="destroy-unattached")
    exit_unattached: bool = field(name="exit-unattached")
    server_pid: int = field(name="pid")
    server_start: int = field(name="start_time")
    version: str

    @property
    def server(self) -> bytes:
        return b"%d@%d" % (self.server_pid, self.server_start)


class ClientRow(Struct):
    name: str = field(name="client_name")
    session_id: str
    control: bool = field(name="client_control_mode")
    flags: str = field(name="client_flags")
    activity: int = field(name="client_activity")

    @property
    def observer(self) -> bool:
        """Whether this is a client like waved's own, with no person behind it."""
        return self.control and "ignore-size" in self.flags


class PaneRow(Struct):
    """A pane as one session holds it."""

    session_id: str
    session_name: str
    window_id: str
    window_index: int
    window_name: str
    window_active: bool
    layout: str = field(name="window_visible_layout")
    target: str = field(name="pane_id")
    pid: int = field(name="pane_pid")
    active: bool = field(name="pane_active")
    dead: bool = field(name="pane_dead")
    input_off: bool = field(name="pane_input_off")
    title: str = field(name="pane_title")
    cwd: str = field(name="pane_current_path")
    cols: int = field(name="pane_width")
    rows: int = field(name="pane_height")
    cursor_x: int
    cursor_y: int
    application_cursor: bool = field(name="keypad_cursor_flag")

    @property
    def id(self) -> int:
        return int(self.target[1:])

    @property
    def cursor(self) -> CursorPosition:
        return CursorPosition(self.cursor_x, self.cursor_y)

    @property
    def age(self) -> int:
        """Orders the sessions of a linked pane: the oldest gives it its address."""
        return int(self.session_id[1:])


class Listing[T: Struct]:
    def __init__(self, command: str, row: type[T]) -> None:
        self._row = row
        self._names = [column.encode_name for column in msgspec.structs.fields(row)]
        self._command = command
        self.format = "".join(f"#{{{name}}}{_SEPARATOR}" for name in self._names)

    def command(self, *options: str) -> tuple[str, ...]:
        return (self._command, "-F", self.format, *options)

    def parse(self, lines: list[bytes]) -> list[T]:
        text = b"\n".join([*lines, b""]).decode(errors="replace")
        rows, values = [], text.split(_SEPARATOR)
        for start in range(0, len(values) - 1, len(self._names)):
            row = dict(zip(self._names, values[start : start + len(self._names)], strict=True))
            row[self._names[0]] = values[start].removeprefix("\n")
            rows.append(msgspec.convert(row, self._row, strict=False))
        return rows


SESSIONS = Listing("list-sessions", SessionRow)
CLIENTS = Listing("list-clients", ClientRow)
PANES = Listing("list-panes", PaneRow)

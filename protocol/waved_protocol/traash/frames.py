"""Frames: a type and a length, both little-endian u32, then the payload."""

import enum
import struct
from typing import NamedTuple

import msgspec

HEADER = struct.Struct("<II")
PANE_ID = struct.Struct("<i")
MAX_NAME_BYTES = 63
MAX_PASSWORD_BYTES = 255
MAX_OUTPUT_BYTES = 4096
MAX_LIST_BYTES = 511


class Kind(enum.IntEnum):
    AUTH = 1
    AUTH_OK = 2
    AUTH_ERR = 3
    SNAPSHOT = 4
    PTY_OUT = 5
    INPUT = 6
    ACTION = 7
    ACTION_DENIED = 8
    DETACH = 9
    LIST = 13
    SESSION_LIST = 14
    CREATE = 15
    GET_STATE = 16
    STATE = 17
    WAIT_IDLE = 18
    IDLE = 19
    WAIT_TIMEOUT = 20
    SUBSCRIBE = 21
    UNSUBSCRIBE = 22
    EVENT = 23
    OK = 100


class Role(enum.IntEnum):
    READ = 1
    WRITE = 2


ACTIONS = {
    "split-h": 1,
    "split-v": 2,
    "next-pane": 3,
    "focus-left": 4,
    "focus-down": 5,
    "focus-up": 6,
    "focus-right": 7,
    "zoom": 8,
    "new-window": 9,
    "next-window": 10,
    "prev-window": 11,
    "goto-window": 12,
}


class Frame(NamedTuple):
    kind: int
    payload: bytes = b""

    def __bytes__(self) -> bytes:
        return HEADER.pack(self.kind, len(self.payload)) + self.payload


LIST = bytes(Frame(Kind.LIST))
# Output comes as PTY_OUT anyway, and asking for it as events would send it to every subscriber.
SUBSCRIBE = bytes(Frame(Kind.SUBSCRIBE, b'{"emit_output":false}'))


def name_bytes(session: str) -> bytes:
    return session.encode(errors="surrogateescape")


def auth(session: str, password: bytes = b"") -> bytes:
    """Beware: the server creates a session that does not exist."""
    fields = (name_bytes(session), password)
    return bytes(Frame(Kind.AUTH, b"".join(struct.pack("<H", len(f)) + f for f in fields)))


def create(session: str) -> bytes:
    return bytes(Frame(Kind.CREATE, name_bytes(session)))


def keyboard_input(pane_id: int, data: bytes) -> bytes:
    return bytes(Frame(Kind.INPUT, PANE_ID.pack(pane_id) + data))


def action(name: str, number: int | None = None) -> bytes:
    return bytes(Frame(Kind.ACTION, struct.pack("<II", ACTIONS[name], number or 0)))


def get_state(pane_id: int = 0, scrollback: int = 0) -> bytes:
    """Pane 0 means every pane of the active window."""
    request = {"v": 1, "scrollback": scrollback, "pane_id": pane_id}
    return bytes(Frame(Kind.GET_STATE, msgspec.json.encode(request)))

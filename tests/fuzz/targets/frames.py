"""traa.sh's frames: no stream breaks the reader, and no pane's output becomes an event."""

import struct
from contextlib import suppress

from tests.fuzz.inputs import pieces
from waved_protocol.traash import payloads
from waved_protocol.traash.frames import HEADER, MAX_OUTPUT_BYTES, PANE_ID, Frame, Kind
from waved_protocol.traash.reader import Cut, FrameReader

EVENT = Frame(Kind.EVENT, b'{"type":"title_changed","pane_id":1,"ts":5,"title":"real"}')
PANE = struct.pack("<i16xH1s6I8xHH1s", 1, 1, b"t", 1, 1, 0, 0, 0, 0, 0, 1, b"/") + bytes(17)
SNAPSHOT = b"1NST" + struct.pack("<H3s3IH1s2I", 3, b"dev", 1, 1, 1, 1, b"1", 1, 1) + PANE
CUT_SNAPSHOT = HEADER.pack(Kind.SNAPSHOT, 9_000_000) + SNAPSHOT
DECODERS = {
    Kind.EVENT: payloads.decode_event,
    Kind.STATE: payloads.decode_state,
    Kind.SESSION_LIST: payloads.decode_listing,
    Kind.SNAPSHOT: payloads.decode_layout,
}

SEEDS = [
    bytes(Frame(Kind.EVENT, b'{"type":"command_finished","pane_id":1,"cwd":"/\xff"}')),
    bytes(Frame(Kind.STATE, b'{"window":{"id":1},"panes":[{"id":1,"cursor":{"x":1}}]}')),
    bytes(Frame(Kind.SNAPSHOT, SNAPSHOT)) + bytes(Frame(Kind.AUTH_OK, b"\2")),
    CUT_SNAPSHOT + bytes(Frame(Kind.SESSION_LIST, b"dev\nsecret *\n")) + bytes(EVENT),
    CUT_SNAPSHOT + bytes(Frame(Kind.PTY_OUT, PANE_ID.pack(1) + b"text")),
]


def read(stream):
    reader = FrameReader()
    return [item for piece in pieces(stream) for item in reader.feed(piece)] + reader.pause()


def check(data):
    for item in read(data):
        frame = item.start if isinstance(item, Cut) else item
        if frame and frame.kind in DECODERS:
            assert frame.payload in data
            with suppress(ValueError):
                DECODERS[frame.kind](frame.payload)

    printed = Frame(Kind.PTY_OUT, PANE_ID.pack(1) + (data[:MAX_OUTPUT_BYTES] or b" "))
    items = read(CUT_SNAPSHOT + bytes(printed) + bytes(EVENT))
    assert items == [Cut(Frame(Kind.SNAPSHOT, SNAPSHOT)), printed, EVENT]

"""The OSC scanner: the same result however the stream is cut, in bounded memory."""

import itertools

from tests.fuzz.inputs import pieces
from waved.core.osc import MAX_OSC_BYTES, OscScanner
from waved.core.plain_text import plain_text

SEEDS = [
    b"$ \x1b]133;C\x07out\r\n\x1b]133;D;7\x1b\\\x1b]7;file://host/a%20b\x07\x1b[31mred\x08\r\x1b[K",
    b"\x1b]2;abandoned\x18\x1b]0;cut\x1b[m\x1b\x1b]2;\xff\x07\x1bPdevice\x1b\\\x1b",
    b"\x1b]52;" + b"x" * (MAX_OSC_BYTES - 5) + b"\x1b\\after",
]


def scan(chunks):
    """Each chunk goes to a new scanner, as after a restart. Neighbouring texts are joined."""
    found, held = [], b""
    for chunk in chunks:
        scanner = OscScanner(held)
        found += scanner.feed(chunk)
        held = scanner.held
        assert len(held) <= MAX_OSC_BYTES + 1
    groups = itertools.groupby(found, type)
    return [b"".join(group) if kind is bytes else list(group) for kind, group in groups]


def check(data):
    whole = scan([data])
    assert scan(pieces(data)) == whole
    text = plain_text(b"".join(part for part in whole if isinstance(part, bytes)))
    assert not set(text) & {"\x1b", "\x07", "\r", "\b"}

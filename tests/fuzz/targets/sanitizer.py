"""What a pane is shown: text, colours and cursor movement, however the output is cut."""

import re

from tests.fuzz.inputs import pieces
from waved.core.sanitize import MAX_HELD_CHARS, Sanitizer

HARMLESS = re.compile(r"(?:[^\x00-\x1f\x7f-\x9f]|[\b\t\n\r]|\x1b\[[0-9;:]*[A-HJKm])*")

SEEDS = [
    b"\x1b[1;31mred\x1b[0m \xc3\xa9\xff\r\n\x1b]52;c;eA==\x07\x1b[6n\x1b[?1049h\x1bc\x05",
    b"\x1bP+q544e\x1b\\\xc2\x9b6n\x1b\x00]0;x\x07\x1b[\x1b[0m6n\x1b(0\x1b_open",
]


def check(data):
    whole, sanitizer = Sanitizer().feed(data), Sanitizer()
    cut = b"".join(map(sanitizer.feed, pieces(data)))
    assert HARMLESS.fullmatch(whole.decode()) and HARMLESS.fullmatch(cut.decode())
    assert cut == whole or len(data) > MAX_HELD_CHARS

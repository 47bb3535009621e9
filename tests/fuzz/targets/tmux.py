"""tmux's control lines: no line breaks the parser, and a pane's bytes stay a pane's bytes."""

import re

from tests.fuzz.inputs import pieces
from waved.terminals.tmux.control import ControlParser, Output, Reply

SEEDS = [
    b"%begin 17 4 1\nrow\n%end 17 3 1\n%end 17 4 1\n%begin 17 5 0\n%error 17 5 0\n",
    b"%extended-output %1 0 : a\\033]2;t\\007\\134\xff\n%window-add @2\n%exit\n",
]
GUARD = b" 1798899427 123456 1"


def parse(chunks):
    parser = ControlParser()
    return [message for chunk in chunks for message in parser.feed(chunk)]


def check(data):
    assert parse(pieces(data)) == parse([data])

    escaped = re.sub(rb"[\0-\x1f\\]", lambda byte: b"\\%03o" % ord(byte[0]), data)
    assert parse(pieces(b"%extended-output %7 12 : " + escaped + b"\n")) == [Output(7, data)]

    if GUARD not in data:
        block = b"%begin" + GUARD + b"\n" + data + b"\n%end" + GUARD + b"\n"
        assert parse(pieces(block)) == [Reply(data.split(b"\n"), failed=False)]

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from waved.core.sanitize import Sanitizer

CASES = [
    ("plain é\r\n\t", "plain é\r\n\t"),
    ("\x1b[1;31mred\x1b[0m\x1b[2K\x1b[3A", "\x1b[1;31mred\x1b[0m\x1b[2K\x1b[3A"),
    ("a\x1b]133;D;0\x07b\x1b]52;c;c2VjcmV0\x1b\\c", "abc"),
    ("a\x1bP+q544e\x1b\\b\x1b_Gq\x1b\\c\x1bktitle\x1b\\", "abc"),
    ("a\x1b[6n\x1b[c\x1b[>q\x1b[?1049l\x1b[>4;2m\x1b[21t\x05\x1bZ\x1bcb", "ab"),
    ("a\x9d0;title\x9cb", "a0;titleb"),
]


@pytest.mark.parametrize(("given_text", "shown"), CASES)
@pytest.mark.parametrize("step", [1, 1000])
def test_only_text_colours_and_movement_pass(given_text, shown, step):
    data, sanitizer = given_text.encode(), Sanitizer()
    pieces = (sanitizer.feed(data[at : at + step]) for at in range(0, len(data), step))
    assert b"".join(pieces).decode() == shown


@given(st.lists(st.text("\x1b[]P\\\x07;?6nm1a\x9b", max_size=8)))
def test_no_mix_of_fragments_assembles_a_command(chunks):
    sanitizer = Sanitizer()
    shown = b"".join(sanitizer.feed(chunk.encode()) for chunk in chunks).decode()
    assert re.sub(r"\x1b\[[0-9;:]*[A-HJKm]", "", shown).isprintable()


def test_a_command_that_never_ends_does_not_swallow_the_rest():
    sanitizer = Sanitizer()
    assert sanitizer.feed(b"\x1b]0;" + b"x" * 10_000 + b"tail").endswith(b"tail")

import pytest
from hypothesis import given
from hypothesis import strategies as st

from waved.core.osc import MAX_OSC_BYTES, Osc, OscScanner
from waved.core.plain_text import plain_text


def scan(data, size):
    """Every piece goes to a new scanner, as after a handover."""
    held, pieces = b"", []
    for start in range(0, len(data), size):
        scanner = OscScanner(held)
        pieces += scanner.feed(data[start : start + size])
        held = scanner.held
        assert len(held) <= MAX_OSC_BYTES + 1
    text = b"".join(piece for piece in pieces if isinstance(piece, bytes))
    return text, [piece for piece in pieces if isinstance(piece, Osc)]


@pytest.mark.parametrize("size", [1, 3, 10**6])
@pytest.mark.parametrize(
    ("data", "text", "commands"),
    [
        (b"a\x1b]2;x;y\x07b\x1b[1m", b"ab\x1b[1m", [(2, b"x;y")]),
        (b"\x1b]133;A\x1b\\$ \x1b]104\x07", b"$ ", [(133, b"A"), (104, b"")]),
        (b"\x1b]2;never ends\x1b]7;/\x07", b"", [(7, b"/")]),
        (b"\x1b]2;cancelled\x18text\x07", b"text\x07", []),
        (b"\x1b]no number\x07ok", b"ok", []),
    ],
)
def test_commands_are_taken_out_of_the_text(data, text, commands, size):
    assert scan(data, size) == (text, commands)


@pytest.mark.parametrize("size", [4096, 10**6])
def test_an_oversized_command_is_dropped_whole(size):
    assert scan(b"\x1b]52;" + b"A" * 100_000 + b"\x1b\\ok\x1b]2;t\x07", size) == (
        b"ok",
        [(2, b"t")],
    )


@given(st.lists(st.sampled_from([b"\x1b", b"]", b"\\", b"\x07", b"2;", b"x"])), st.integers(1, 5))
def test_splitting_changes_nothing(parts, size):
    assert scan(b"".join(parts), size) == scan(b"".join(parts), 10**6)


@pytest.mark.parametrize(
    ("output", "seen"),
    [
        (b"\x1b[31mred\x1b[0m\r\n\tcaf\xc3\xa9 \r\n", "red\n\tcaf\xe9 \n"),
        (b" 10%\r100%\r\n", "100%\n"),
        (b"working hard\r\x1b[Kdone", "done"),
        (b"ab\bc\x07\x1b(B\xff", "ac\ufffd"),
    ],
)
def test_plain_text_is_what_a_reader_sees(output, seen):
    assert plain_text(output) == seen

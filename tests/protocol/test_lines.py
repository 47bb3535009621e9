import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec import DecodeError, Raw

from waved_protocol import codec
from waved_protocol.lines import LineSplitter
from waved_protocol.messages.jobs import Submit
from waved_protocol.text import printable
from waved_protocol.units import format_duration, parse_duration, parse_size


@given(st.lists(st.text("ab\n", max_size=12).map(str.encode)))
def test_lines_are_the_same_however_the_stream_is_split(chunks):
    splitter = LineSplitter(limit=5)
    got = [line for chunk in [*chunks, b"\n"] for line in splitter.feed(chunk)]
    assert got == [line if len(line) <= 5 else None for line in b"".join(chunks).split(b"\n")]


def test_a_long_line_is_refused_before_it_ends():
    assert LineSplitter(limit=5).feed(b"123456") == [None]


def test_bytes_that_are_not_utf8_make_the_round_trip():
    request = Submit(argv=["caf\udce9"], env={"\udcff": "é"})
    line = codec.encode(request)
    assert rb"caf\udce9" in line
    assert codec.Decoder(Submit).decode(line) == request


def test_stored_json_passes_through_beside_such_bytes():
    assert codec.encode([Raw(b'{"a":1}'), "\udcff"]) == rb'[{"a":1},"\udcff"]'


def test_broken_json_with_such_an_escape_is_still_a_decode_error():
    with pytest.raises(DecodeError):
        codec.Decoder(Submit).decode(rb'{"argv":["\udcff"')


@given(st.text(st.characters(exclude_categories=())))
def test_printable_text_has_no_control_characters(text):
    assert printable(text).isprintable()


def test_printable_spells_out_what_it_replaces():
    assert printable("a\x1b[31m\n\udcff é") == r"a\x1b[31m\n\xff é"


@pytest.mark.parametrize(
    ("text", "seconds"),
    [("90", 90), ("250ms", 0.25), ("1h30m", 5400), ("1.5 M", 90), ("7d", 604800)],
)
def test_durations(text, seconds):
    assert parse_duration(text) == seconds
    assert parse_duration(format_duration(seconds)) == seconds


@pytest.mark.parametrize("text", ["", "-1", "5x", "nan", "inf", "1m5"])
def test_what_is_no_duration_is_refused(text):
    with pytest.raises(ValueError, match="like 90s"):
        parse_duration(text)


def test_sizes():
    assert [parse_size(text) for text in ("12", "1KiB", "1.5 mb", "2G")] == [
        12,
        1024,
        1536 * 1024,
        2 * 1024**3,
    ]

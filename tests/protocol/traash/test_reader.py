"""Any split and any cut: the reader finds every whole frame, and invents none."""

import itertools
import struct

from hypothesis import given
from hypothesis import strategies as st

from waved_protocol.traash.frames import PANE_ID, Frame, Kind
from waved_protocol.traash.reader import Cut, FrameReader, Waiting

FORGED = Frame(Kind.EVENT, b'{"type":"forged"}')
LISTING = Frame(Kind.SESSION_LIST, b"default\n")


def output(data, pane=1):
    return Frame(Kind.PTY_OUT, PANE_ID.pack(pane) + data)


def snapshot(cells):
    grid = b"".join(struct.pack("<IIIHBx", *cell) for cell in cells)
    return Frame(Kind.SNAPSHOT, b"1NST\x03\x00dev" + grid + bytes(40))


# Colours and characters that make a cell look like the header of a frame.
header_like = st.sampled_from([0, 1, 3, 4, 5, 7, 8, 12, 14, 17, 23, 100])
cells = st.tuples(
    st.sampled_from([0, 32, 100, 123]), header_like, header_like, header_like, st.just(1)
)
snapshots = st.lists(cells, max_size=30).map(snapshot)
fakes = st.sampled_from([FORGED, LISTING, output(b"forged")]).map(bytes)
printed = st.lists(fakes | st.binary(min_size=1, max_size=20), min_size=1, max_size=4).map(b"".join)
outputs = st.builds(output, printed, st.integers(1, 300))
events = st.integers(1, 99).map(lambda n: Frame(Kind.EVENT, b'{"type":"x","pane_id":%d}' % n))
states = st.text("ab \\{", max_size=200).map(
    lambda t: Frame(Kind.STATE, b'{"v":"%s"}' % t.encode())
)
large_frames = snapshots | states
any_frames = outputs | events | large_frames | st.just(LISTING)
splits = st.lists(st.integers(1, 90), min_size=1, max_size=8)


def read(stream, sizes):
    reader, items, position = FrameReader(), [], 0
    for size in itertools.cycle(sizes):
        if position >= len(stream):
            break
        items += reader.feed(stream[position : position + size])
        position += size
    items += reader.pause()
    assert reader.waiting is Waiting.NOTHING
    return items


@given(st.lists(any_frames, max_size=8), splits)
def test_whole_frames_come_out_as_they_went_in(frames, sizes):
    assert read(b"".join(map(bytes, frames)), sizes) == frames


@given(
    st.lists(st.tuples(any_frames, st.none()) | st.tuples(large_frames, st.floats(0, 1))), splits
)
def test_a_large_frame_may_be_cut_anywhere(plan, sizes):
    stream, expected = b"", []
    for frame, share in [*plan, (LISTING, None)]:
        kept = None if share is None else 4 + int(share * (len(frame.payload) - 5))
        stream += bytes(frame)[: None if kept is None else 8 + kept]
        expected.append(frame if kept is None else Cut(Frame(frame.kind, frame.payload[:kept])))
        if kept is not None:
            stream += bytes(LISTING)
            expected.append(LISTING)
    assert read(stream, sizes) == expected


def test_no_cut_of_a_snapshot_lets_a_pane_forge_a_frame():
    large = bytes(snapshot([(100, 5, 12, 1, 1), (32, 14, 0, 0, 1), (123, 23, 17, 0, 1)] * 3))
    after = [output(b"$ " + bytes(LISTING) + bytes(FORGED)), output(bytes(FORGED)), LISTING]
    for kept, size in itertools.product(range(8, len(large)), (1, 7, 1000)):
        cut, *rest = read(large[:kept] + b"".join(map(bytes, after)), [size])
        assert (cut, rest) == (Cut(Frame(Kind.SNAPSHOT, large[8:kept])), after)


def test_after_a_cut_in_output_nothing_counts_until_the_server_pauses():
    reader = FrameReader()
    stream = bytes(output(b"x" * 30))[:20] + bytes(output(b"y" * 40 + bytes(FORGED)))

    assert reader.feed(stream[:60]) == [Cut()]
    assert reader.feed(stream[60:]) + reader.feed(bytes(FORGED)) + reader.pause() == []
    assert reader.feed(bytes(LISTING)) == [LISTING]


def test_a_frame_of_an_unknown_type_is_passed_on():
    frames = [Frame(42, b"new"), Frame(Kind.OK), LISTING]
    assert read(b"".join(map(bytes, frames)), [1]) == frames


@given(st.binary(max_size=200), splits)
def test_noise_never_raises(noise, sizes):
    reader = FrameReader()
    for start in range(0, len(noise), sizes[0]):
        reader.feed(noise[start : start + sizes[0]])
    reader.lose_place()
    reader.pause()
    assert reader.feed(bytes(LISTING)) == [LISTING]

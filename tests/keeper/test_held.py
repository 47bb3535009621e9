import contextlib
import socket
import struct
import sys

import pytest

from waved.keeper import held as held_module
from waved.keeper.held import Held
from waved.keeper.wire import Op


@pytest.fixture
def pair(monkeypatch):
    monkeypatch.setattr(held_module, "MAX_RETAINED_BYTES", 10)
    ours, server = socket.socketpair()
    with ours, server:
        held = Held(1, ours, 0, b"first")

        def arrive(data):
            server.send(data)
            held.read()

        yield held, arrive


def told(held):
    return [(m.op, m.offset, m.payload) for m in iter(held.next_message, None)]


def test_the_next_daemon_gets_all_after_the_checkpoint(pair):
    held, arrive = pair
    arrive(b"abcdef")
    assert told(held) == [(Op.DATA, 0, b"abcdef")]
    held.checkpoint(2, b"second")

    assert held.hand_over()[2:4] == (2, b"second")
    assert told(held) == [(Op.DATA, 2, b"cdef")]


def test_a_full_buffer_stops_the_reading_and_is_reported_in_its_place(pair):
    held, arrive = pair
    arrive(b"0123456789ab")
    assert not held.has_room
    expected = [(Op.DATA, 0, b"0123456789ab"), (Op.OVERFLOW, 12, b"")]
    assert told(held) == expected
    assert held.has_room

    held.hand_over()
    assert told(held) == expected


def test_what_a_daemon_never_acknowledges_is_not_kept_for_ever(pair):
    held, arrive = pair
    for _ in range(5):
        arrive(b"12345")
        told(held)

    assert held.hand_over().offset == 0
    assert told(held) == [(Op.DATA, 15, b"1234512345")]


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")
@pytest.mark.parametrize("length", [5, 70, 190, 300, 700, 1000, 1800, 3000, 3800, 4100])
def test_a_socket_that_frames_have_filled_is_an_overflow_and_a_half_full_one_is_not(length):
    frame = struct.pack("<II", 5, length) + bytes(length)
    ours, server = socket.socketpair()
    with ours, server:
        held, count = Held(1, ours, 0, b""), 0
        server.setblocking(False)
        with contextlib.suppress(BlockingIOError):
            while server.send(frame):
                count += 1
        held.read()
        assert told(held)[-1][0] == Op.OVERFLOW

        for _ in range(count // 2):
            server.send(frame)
        held.read()
        assert told(held)[-1][0] == Op.DATA

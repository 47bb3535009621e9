import struct

import pytest

from waved_protocol.traash.payloads import decode_event, decode_layout, decode_listing


def text(value):
    return struct.pack("<H", len(value)) + value


def window(number, pane):
    screen = struct.pack("<8I", 2, 1, 1, 0, 3, 2, 5000, 0) + text(b"") + text(b"/tmp")
    head = struct.pack("<I", number) + text(b"%d" % number) + struct.pack("<IIi16x", 1, 1, pane)
    return head + text(b"vim") + screen + bytes(8 * 16 + 4)


SNAPSHOT = b"1NST" + text(b"dev") + struct.pack("<II", 1, 2) + window(1, 1) + window(3, 7)


def test_a_snapshot_gives_its_windows_and_panes():
    layout = decode_layout(SNAPSHOT)
    found = [(w.id, p.id, p.title, p.cwd) for w in layout.windows for p in w.panes]
    assert layout.complete
    assert found == [(1, 1, "vim", "/tmp"), (3, 7, "vim", "/tmp")]


def test_a_snapshot_that_stops_anywhere_gives_what_came_before():
    for length in range(len(SNAPSHOT)):
        layout = decode_layout(SNAPSHOT[:length])
        panes = [pane.id for window in layout.windows for pane in window.panes]
        assert panes == [1, 7][: len(panes)]
        assert layout.complete == (len(panes) == 2)


def test_a_list_that_was_cut_says_so_and_invents_no_name():
    listing = decode_listing((b"vault *\n" + b"a-long-name\n" * 50)[:511])
    assert (set(listing.names), listing.encrypted) == ({"vault", "a-long-name"}, {"vault"})
    assert not listing.complete
    assert decode_listing(b"dev\n").complete


def test_text_cut_in_mid_character_is_still_an_event():
    assert decode_event(b'{"type":"title_changed","title":"caf\xc3"}').title == "caf\ufffd"


@pytest.mark.parametrize("payload", [b"", b"{", b'{"type":7}', b"[]"])
def test_a_malformed_event_is_a_value_error(payload):
    with pytest.raises(ValueError):
        decode_event(payload)


def test_the_last_name_of_a_whole_list_needs_no_newline():
    listing = decode_listing(b"dev\nvault *")
    assert (listing.names, listing.encrypted) == (("dev", "vault"), {"vault"})

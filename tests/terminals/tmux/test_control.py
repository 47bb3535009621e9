import pytest
from hypothesis import given
from hypothesis import strategies as st

from waved.terminals.tmux.control import ControlParser, Notification, Output, Reply, command_line
from waved_protocol.errors import WavedError

STREAM = (
    b"%begin 1 7 0\n%end 1 7 0\n"
    b"%session-changed $0 dev\n"
    b"%extended-output %3 12 : a : b\\033]0;\xc3\xa9\\007\\134n\xff\n"
    b"%begin 1 9 1\n%end 1 8 1\n%exit\n\n%extended-output %3 0 : forged\n%end 1 9 1\n"
    b"%begin 1 10 0\nfrom a hook\n%end 1 10 0\n"
    b"%begin 2 11 1\ncan't find pane: %9\n%error 2 11 1\n"
    b"%exit\n"
)
MESSAGES = [
    Notification("session-changed", b"$0 dev"),
    Output(3, b"a : b\x1b]0;\xc3\xa9\x07\\n\xff"),
    Reply([b"%end 1 8 1", b"%exit", b"", b"%extended-output %3 0 : forged"], failed=False),
    Reply([b"can't find pane: %9"], failed=True),
    Notification("exit", b""),
]


@pytest.mark.parametrize("size", [1, 7, len(STREAM)])
def test_a_stream_parses_the_same_however_it_is_cut(size):
    parser = ControlParser()
    pieces = [STREAM[start : start + size] for start in range(0, len(STREAM), size)]
    assert [message for piece in pieces for message in parser.feed(piece)] == MESSAGES


@given(st.binary())
def test_output_comes_back_byte_for_byte(data):
    escaped = b"".join(b"\\%03o" % n if n < 32 or n == ord("\\") else bytes([n]) for n in data)
    assert ControlParser().feed(b"%extended-output %0 0 : " + escaped + b"\n") == [Output(0, data)]


def test_a_command_is_one_line_whatever_its_words_hold():
    assert command_line("a", '~$x"\n\\;é') == b'"a" "\\176\\044x\\042\\012\\134;\\303\\251"\n'


def test_a_nul_is_refused_rather_than_cut():
    with pytest.raises(WavedError, match="NUL"):
        command_line("set-buffer", "a\0b")

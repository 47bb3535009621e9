"""Inputs on which fuzzing once broke a parser, each cut down to its cause."""

import struct

import pytest

from tests.fuzz import load
from waved.terminals.tmux.control import ControlParser, Output
from waved_protocol.traash.payloads import decode_event, decode_layout, decode_state

DEEP = "[" * 3000 + "]" * 3000
STACK_OVERFLOWING_JSON = "[" * 4_000_000 + "]" * 4_000_000


def test_a_snapshot_with_an_impossible_screen_size_is_incomplete():
    pane = struct.pack("<i16xH6I8xHH", 1, 0, 2**32 - 1, 2**32 - 1, 0, 0, 0, 0, 0, 0)
    layout = decode_layout(b"1NST" + struct.pack("<H3IH2I", 0, 1, 1, 1, 0, 1, 2) + pane)
    assert not layout.complete


@pytest.mark.parametrize("decode", [decode_event, decode_state])
def test_a_frame_with_deeply_nested_json_is_malformed(decode):
    with pytest.raises(ValueError, match="nested"):
        decode(f'{{"unknown":{STACK_OVERFLOWING_JSON}}}'.encode())


@pytest.mark.parametrize("rest", [b"%1n 0 : x", b"%1", b"%1 0 : \\", b"%1 0 : \\u1234"])
def test_a_malformed_output_line_from_tmux_costs_no_other_line(rest):
    lines = b"%extended-output " + rest + b"\n%extended-output %2 0 : next\n"
    assert ControlParser().feed(lines)[-1] == Output(2, b"next")


@pytest.mark.parametrize(
    ("agent", "event"),
    [
        pytest.param("codex", DEEP, id="deep"),
        pytest.param("codex", "[" * 400_000 + "]" * 400_000, id="stack-overflow"),
        ("codex", '{"type":"thread.started","thread_id":{}}'),
        ("codex", r'{"type":"thread.started","thread_id":"\u0000"}'),
        ("codex", '{"type":"turn.completed","usage":{"output_tokens":0.5}}'),
        ("gemini", '{"type":"result","status":"success","stats":{"input_tokens":null}}'),
        ("claude", '{"type":"result","result":[[]]}'),
        ("claude", '{"type":"result","result":"ok","total_cost_usd":[]}'),
        ("claude", '{"type":"result","result":"ok","total_cost_usd":1e999}'),
        ("claude", r'{"type":"system","subtype":"api_retry","error":"\u001b]0;x\u0007"}'),
    ],
)
def test_an_agents_event_with_an_odd_value_still_gives_a_sound_report(agent, event):
    load("agents").check(f"{agent}\nout {event}\nexit 0".encode())


@pytest.mark.parametrize("data", ["1e999", "9" * 5000], ids=["float", "integer"])
def test_a_published_number_cannot_break_those_who_read_it(data):
    load("requests").check(f'{{"op":"publish","events":[{{"name":"n","data":{data}}}]}}'.encode())


def test_data_nested_as_deep_as_is_accepted_can_be_read_again(waved):
    with waved.connect() as line:
        for depth in range(970, 1000):
            data = b"[" * depth + b"]" * depth
            line.socket.sendall(b'{"op":"publish","events":[{"name":"n","data":%s}]}\n' % data)
            line.receive()
    waved.client.publish("last")
    with waved.connect() as line:
        assert "result" in line.ask(op="history", types=["other"])
    assert any(event["name"] == "last" for event in waved.client.events(since=0, types=["custom"]))


def test_a_stray_surrogate_cannot_keep_the_next_daemon_from_starting(waved):
    with waved.connect() as line:
        reply = line.ask(op="submit", argv=["echo", "\ud800"], env={"A": "\udc80"}, delay=600)
    assert reply["error"]["code"] == "bad_request"
    waved.restart()
    assert waved.client.status().jobs["queued"] == 0

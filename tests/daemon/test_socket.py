import json
import os
import socket
import stat
import subprocess
import sys

import pytest

from waved_protocol.lines import MAX_LINE_BYTES


@pytest.mark.parametrize(
    ("line", "request_id", "words"),
    [
        (b"not json", None, "malformed"),
        (b"[1]", None, "Expected `object`"),
        (b'{"id":1,"op":"show","job":"\xff"}', 1, "not UTF-8"),
        (b'{"id":"a","op":"nope"}', "a", "unknown op 'nope'"),
        (b'{"id":2}', 2, "`op`"),
        (b'{"id":3,"op":"submit","argv":[]}', 3, "argv"),
        (b'{"id":4,"op":"submit","argv":["x"],"colour":1}', 4, "colour"),
        (b'{"id":5,"op":"submit","argv":["a\\u0000"]}', 5, "NUL"),
        (b'{"id":6,"op":"submit","argv":["x"],"cwd":"src"}', 6, "absolute"),
        (b'{"id":7,"op":"submit","argv":["x"],"env":{"A=B":""}}', 7, "variable's name"),
        (b'{"id":8,"op":"submit","argv":["x"],"label":"\\udcff"}', 8, "UTF-8"),
        (b'{"id":9,"op":"show","job":99999999999999999999999}', 9, "job"),
        (b'{"id":10,"op":"publish","events":[{"name":"a","data":"\\udcff"}]}', 10, "surrogate"),
        (b'{"id":11,"op":"submit","argv":["\\ud800"],"env":{"A":"\\udc80"}}', 11, "surrogate"),
        (b'{"id":12,"op":"publish","events":[{"name":"\\ud800"}]}', 12, "name must be UTF-8"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_request_gets_an_error_and_the_connection_lives(shared, line, request_id, words):
    with shared.connect() as raw:
        raw.socket.sendall(line + b"\n")
        reply = raw.receive()
        assert (reply["id"], reply["error"]["code"]) == (request_id, "bad_request")
        assert words in reply["error"]["message"]
        assert "result" in raw.ask(op="status")


# The stack size determines the depth at which a parser fails, so these span every likely size.
@pytest.mark.parametrize("depth", [101, 3000, 100_000, 4_000_000])
def test_deeply_nested_event_data_is_rejected_at_any_depth(shared, depth):
    data = b"[" * depth + b"]" * depth
    with shared.connect() as raw:
        raw.socket.sendall(b'{"op":"publish","events":[{"name":"a","data":%s}]}\n' % data)
        error = raw.receive()["error"]
        assert error["code"] == "bad_request"
        assert "nested too deeply" in error["message"]
        assert "result" in raw.ask(op="status")


def test_a_line_past_the_limit_is_refused_before_it_ends(shared):
    with shared.connect() as raw:
        raw.socket.sendall(b"x" * (MAX_LINE_BYTES + 1))
        assert raw.receive()["error"] == {"code": "too_large", "message": "a line may hold 16 MiB"}
        raw.socket.sendall(b"the rest of it\n")
        assert "result" in raw.ask(op="status")


def test_a_saved_file_of_requests_works_like_a_clean_one(shared):
    with shared.connect() as raw:
        raw.socket.sendall(b'\xef\xbb\xbf{"id":1,"op":"status"}\r\n\r\n{"id":2,"op":"status"}')
        raw.socket.shutdown(socket.SHUT_WR)
        assert [json.loads(line).keys() for line in raw.reader] == [{"id", "result"}] * 2


def test_pipelined_requests_take_effect_in_order(shared):
    job = shared.submit("true") + 1
    requests = [{"op": "submit", "argv": ["true"]}, {"id": 1, "op": "wait", "job": job}]
    with shared.connect() as raw:
        raw.socket.sendall("".join(json.dumps(request) + "\n" for request in requests).encode())
        raw.socket.shutdown(socket.SHUT_WR)
        replies = {reply["id"]: reply["result"] for reply in map(json.loads, raw.reader)}
    assert (replies[1]["id"], replies[1]["state"]) == (job, "succeeded")


def test_everything_is_private(shared):
    shared.wait(shared.submit("echo out; echo err >&2", stdin="in"))
    for path in [shared.state, *shared.state.rglob("*"), *shared.runtime.rglob("*")]:
        if path.exists():
            assert not stat.S_IMODE(path.stat().st_mode) & 0o077, path


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root, to be another user")
def test_another_user_is_refused_even_if_the_socket_is_opened_up(waved):
    for path in (waved.root, waved.runtime, waved.runtime / "waved", waved.socket):
        os.chmod(path, 0o777)
    script = (
        "import os, socket, sys; os.setuid(65534); s = socket.socket(socket.AF_UNIX);"
        "s.connect(sys.argv[1]); print(s.recv(999).decode(), s.recv(1))"
    )
    reply = subprocess.check_output([sys.executable, "-c", script, waved.socket], text=True)
    assert '"code":"denied"' in reply
    assert reply.endswith("b''\n")


def test_one_daemon_per_state_folder(shared):
    env = {"WAVED_SOCKET": str(shared.root / "other.sock")}
    second = shared.spawn([shared.bin / "waved"], env, stderr=subprocess.PIPE)
    assert f"another waved (pid {shared.daemon.pid})" in second.stderr.read().decode()
    assert second.wait() == os.EX_TEMPFAIL
    assert shared.client.status().pid == shared.daemon.pid


@pytest.mark.parametrize("taken_by", ["a daemon", "a file"])
def test_a_socket_path_that_is_in_use_is_left_alone(shared, sandbox, taken_by):
    path = shared.socket if taken_by == "a daemon" else shared.log_file
    second = sandbox.spawn([shared.bin / "waved"], {"WAVED_SOCKET": str(path)}, stderr=-1)
    assert f"cannot listen on {path}" in second.stderr.read().decode()
    assert shared.log
    assert shared.wavectl("status").returncode == 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--retries", "5000"), "retries: must be at most 1000"),
        (("--label", "x" * 2000), "label: must have at most 1024 characters"),
        (("--queue", ""), "queue: must not be empty"),
    ],
    ids=["number", "long", "empty"],
)
def test_value_outside_its_limit_is_rejected_with_that_limit(shared, options, message):
    assert message in shared.wavectl("submit", *options, "true", check=1).stderr


def test_each_with_too_many_lines_is_rejected_with_the_limit(shared):
    (shared.work / "tasks").write_text("task\n" * 10_000)
    message = shared.wavectl("delegate", "--each", "tasks", check=1).stderr
    assert "10000 jobs exceeds the limit of 1000" in message

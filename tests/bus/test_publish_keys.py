import json
import signal
import sqlite3
from contextlib import closing

from tests.support.waiting import PATIENCE, until
from waved.client import Client


def list_custom_data(sandbox):
    return [event["data"] for event in sandbox.events("custom") if event["type"] == "custom"]


def test_repeated_key_stores_nothing_also_after_restart(waved):
    seq = waved.json("publish", "--key", "deploy-1", "deploy", "1")
    waved.restart()
    assert waved.client.publish("deploy", 2, key="deploy-1") == seq
    assert waved.client.publish("deploy", 3, key="deploy-2") == seq + 1
    assert list_custom_data(waved) == [1, 3]


def test_repeated_key_within_one_commit_stores_one_batch(waved):
    request = {"op": "publish", "key": "k", "events": [{"name": "n", "data": 1}] * 2}
    with waved.connect() as raw:
        raw.socket.sendall((json.dumps(request) + "\n").encode() * 3)
        assert [raw.receive()["result"] for _ in range(3)] == [{"seq": 2}] * 3
    assert list_custom_data(waved) == [1, 1]


def count_connections(socket_path):
    with open("/proc/net/unix") as table:
        return sum(line.rstrip().endswith(socket_path) for line in table)


def test_wavectl_publish_survives_restart(waved):
    waved.daemon.send_signal(signal.SIGSTOP)
    before = count_connections(waved.socket)
    client = waved.start_wavectl("publish", "deploy", "1")
    until(lambda: count_connections(waved.socket) > before, "the connection")
    waved.restart()
    assert client.communicate(timeout=PATIENCE) == (b"1\n", b"")
    assert list_custom_data(waved) == [1]


def test_python_client_publish_survives_restart(waved):
    with Client(waved.socket) as client:
        client.status()
        waved.restart()
        assert client.publish("deploy", 1) == 1


def test_keys_are_removed_with_their_events(waved):
    waved.client.publish("old", 1, key="k")
    waved.stop()
    waved.start('[events]\nmax_age = "1ms"')
    assert waved.client.publish("new", 2, key="k") == 2
    waved.stop()
    with closing(sqlite3.connect(waved.state / "waved.db")) as db:
        assert db.execute("SELECT * FROM publish_keys").fetchall() == [(2, "k")]

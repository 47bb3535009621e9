import asyncio
import json
import os
import resource
import shutil
import sqlite3
import subprocess
from contextlib import closing

import pytest

from tests.support.programs import needs
from waved.client import AsyncClient
from waved_protocol.errors import WavedError

AUTOSTART = {"WAVED_AUTOSTART": "1"}


def set_newer_schema(path):
    with closing(sqlite3.connect(path)) as db:
        db.execute("PRAGMA user_version = 999")


@pytest.mark.parametrize(
    ("damage", "remedy"),
    [
        (lambda path: os.truncate(path, 5000), "move waved.db* away"),
        (lambda path: os.truncate(path, 0), "move waved.db* away"),
        (lambda path: path.write_text("not a database\n" * 1000), "move waved.db* away"),
        (set_newer_schema, "install the newer waved"),
    ],
    ids=["truncated", "emptied", "overwritten", "newer"],
)
def test_unusable_database_is_reported_to_autostarting_client_and_doctor(waved, damage, remedy):
    path = waved.state / "waved.db"
    waved.stop()
    damage(path)
    content = path.read_bytes()
    message = waved.wavectl("run", "true", env=AUTOSTART, check=125).stderr
    assert str(path) in message
    assert remedy in message
    findings = json.loads(waved.wavectl("doctor", "--json", check=1).stdout)
    assert [remedy in each["mend"] for each in findings if each["subject"] == "storage"] == [True]
    assert path.read_bytes() == content


def test_invalid_configuration_is_reported_to_autostarting_client(sandbox):
    sandbox.configure("[jobs]\nmax_outptu = 1")
    assert "max_outptu" in sandbox.wavectl("run", "true", env=AUTOSTART, check=125).stderr


def start_activator_with_bad_configuration(sandbox):
    sandbox.configure("[jobs]\nmax_outptu = 1")
    passed = [f"--setenv={name}" for name in sandbox.env]
    activator = sandbox.spawn(
        [needs("systemd-socket-activate"), "-l", sandbox.socket, *passed, sandbox.bin / "waved"],
        stderr=subprocess.PIPE,
    )
    assert b"Listening on" in activator.stderr.readline()


@pytest.mark.parametrize("env", [{}, AUTOSTART], ids=["plain", "autostart"])
@pytest.mark.slow
def test_startup_error_reaches_client_that_activated_the_socket(sandbox, env):
    start_activator_with_bad_configuration(sandbox)
    assert "max_outptu" in sandbox.wavectl("run", "true", env=env, check=125).stderr


async def test_startup_error_reaches_asyncio_client_that_activated_the_socket(sandbox):
    await asyncio.to_thread(start_activator_with_bad_configuration, sandbox)
    async with AsyncClient(sandbox.socket) as client:
        with pytest.raises(WavedError, match="max_outptu"):
            await client.status()


@pytest.mark.parametrize("by_signal", [False, True], ids=["shutdown", "sigterm"])
def test_database_file_alone_is_complete_after_stop(waved, by_signal):
    job = waved.wait(waved.submit("true")).id
    if by_signal:
        waved.stop()
    else:
        waved.wavectl("shutdown", check=0)
    copy = shutil.copy(waved.state / "waved.db", waved.root / "copy.db")
    with closing(sqlite3.connect(copy)) as db:
        assert db.execute("SELECT id, state FROM jobs").fetchall() == [(job, "succeeded")]
    assert [path.name for path in waved.state.glob("waved.db*")] == ["waved.db"]


@pytest.mark.slow
def test_shutdown_warns_if_reader_keeps_data_in_write_ahead_log(waved):
    with closing(sqlite3.connect(waved.state / "waved.db", isolation_level=None)) as reader:
        reader.executescript("BEGIN; SELECT count(*) FROM jobs")
        waved.client.publish("later")
        assert "waved.db-wal still holds data" in waved.wavectl("shutdown", check=0).stderr


@pytest.mark.slow
def test_descriptor_limit_too_low_for_daemon_is_reported(sandbox):
    def lower_limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (20, 20))

    result = sandbox.wavectl("run", "true", env=AUTOSTART, preexec_fn=lower_limit, check=125)
    assert "(`ulimit -n`) is 20" in result.stderr

import os

import msgspec
import pytest

from waved.core.settings import decode_unit
from waved.terminals.traash.config import TraashConfig
from waved.terminals.traash.control import ended_between
from waved_protocol.errors import WavedError
from waved_protocol.traash.payloads import Listing


@pytest.mark.parametrize(
    ("table", "complaint"),
    [
        ({"socket": "/s", "host": "h"}, "not both"),
        ({"port": 1}, "needs a `host`"),
        ({"socket": "mux.sock"}, "absolute"),
        ({"password_file": "/p", "password_fd": 3}, "one of"),
        ({"read_only": True, "host_jobs": True}, "cannot host"),
        ({"sessions": ["x" * 64]}, "63 bytes"),
        ({"heartbeat": 0}, "between"),
    ],
)
def test_settings_that_cannot_work_are_refused(table, complaint):
    with pytest.raises(msgspec.ValidationError, match=complaint):
        msgspec.convert(table, TraashConfig, dec_hook=decode_unit)


def test_a_password_comes_from_a_systemd_credential(tmp_path, monkeypatch):
    config = TraashConfig(password_credential="mux")
    monkeypatch.delenv("CREDENTIALS_DIRECTORY", raising=False)
    with pytest.raises(WavedError, match="LoadCredential"):
        config.password()

    monkeypatch.setenv("CREDENTIALS_DIRECTORY", str(tmp_path))
    (tmp_path / "mux").write_bytes(b" s\xffcret \n")
    assert config.password() == b" s\xffcret "


def test_a_password_from_a_descriptor_outlasts_a_reload_and_reaches_no_child():
    reading, writing = os.pipe()
    os.write(writing, b"secret\n")
    with pytest.raises(WavedError, match="not started with it"):
        TraashConfig(password_fd=reading).password()

    os.set_inheritable(reading, True)
    assert [TraashConfig(password_fd=reading).password() for _ in range(2)] == [b"secret"] * 2
    assert not os.get_inheritable(reading)
    os.close(reading)
    os.close(writing)


@pytest.mark.parametrize("content", ["", "\n", "x" * 256])
def test_a_password_that_the_server_would_refuse_is_never_sent(tmp_path, content):
    (tmp_path / "password").write_text(content)
    with pytest.raises(WavedError, match="1 to 255 bytes"):
        TraashConfig(password_file=str(tmp_path / "password")).password()


@pytest.mark.parametrize(
    ("old", "new", "ended"),
    [
        ("b a", "c b a", ""),
        ("c b a", "c a", "b"),
        ("c b a", "a c b", "a"),
        ("b a", "a b a", "a"),
        ("a b a", "b a", "a"),
        ("c b a", "d c …", ""),
        ("c b a", "d b …", "c"),
    ],
)
def test_two_lists_show_which_sessions_ended(old, new, ended):
    lists = [Listing(tuple(t.strip("…").split()), complete="…" not in t) for t in (old, new)]
    assert ended_between(*lists) == set(ended)

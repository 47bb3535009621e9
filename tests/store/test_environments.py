import pytest

from waved.store import environments
from waved.store.environments import Environments


@pytest.fixture
def start(tmp_path, journal):
    """Each call stands for the start of a daemon."""
    return lambda: Environments(tmp_path / "environments", journal)


async def test_a_file_that_the_last_daemon_did_not_sync_can_still_be(start, monkeypatch):
    name, synced = start().store({"A": "1"}, durable=False), []
    monkeypatch.setattr(environments, "sync_path", synced.append)
    later = start()
    later.hold(name)
    later.sweep()
    later.sync(name)
    assert later.path(name) in synced


async def test_a_file_that_a_power_cut_emptied_is_unreadable(start, tmp_path):
    name = start().store({"A": "1"}, durable=False)
    (tmp_path / "environments" / name).write_bytes(b"")
    with pytest.raises(OSError, match="damaged"):
        start().load(name)

import pytest

from waved.runner.marker import MARKERS, Marker, Record, recover
from waved.runner.messages import Outcome

PATH = f"{MARKERS}/a"


@pytest.fixture(autouse=True)
def state_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / MARKERS).mkdir()


def test_once_recovery_has_the_claim_no_runner_gets_it():
    assert recover(PATH) == "unstarted"
    with pytest.raises(FileExistsError):
        Marker("a")


def test_a_marker_tells_running_from_lost_from_ended():
    marker = Marker("a")
    marker.add(Record(pid=7, spawned_at=1.0, report={"conversation": "c"}))
    assert recover(PATH) == "running"
    marker.release()
    assert recover(PATH) == Record(pid=7, spawned_at=1.0, report={"conversation": "c"})
    with open(PATH, "ab") as file:
        file.write(b'{"outcome":{"ending":"succeeded","from_a_later_version":1}}\n{"repo')
    assert recover(PATH).outcome == Outcome(ending="succeeded")

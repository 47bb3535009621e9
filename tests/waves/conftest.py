import pytest

from tests.support.sandbox import Sandbox
from tests.waves.stage import CONFIG, Stage


@pytest.fixture(scope="session")
def wave_daemon():
    with Sandbox() as box:
        yield box.start(CONFIG)


@pytest.fixture
def stage(wave_daemon):
    stage = Stage(wave_daemon)
    yield stage
    stage.release()

import os
from contextlib import closing

import pytest
from hypothesis import HealthCheck, settings

from tests.support.sandbox import Sandbox
from waved.store.database import open_database
from waved.store.journal import Journal

pytest_plugins = ["tests.support.real_agents"]

# No deadlines and no randomness between runs: the suite must not depend on load or luck.
settings.register_profile(
    "everyday",
    deadline=None,
    derandomize=True,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("everyday")


@pytest.fixture
def sandbox():
    """No daemon yet: call `start`, with a configuration if need be."""
    with Sandbox() as box:
        yield box


@pytest.fixture
def waved(sandbox):
    """A sandbox whose daemon runs, with the default configuration."""
    return sandbox.start()


@pytest.fixture(scope="module")
def shared():
    """One daemon for the tests of a module that leave it as they found it."""
    with Sandbox() as box:
        yield box.start()


@pytest.fixture
async def journal(tmp_path):
    """On a database in memory, for parts of the daemon that are tested without the rest."""
    with closing(open_database(":memory:")) as db:
        yield Journal(db, tmp_path / "reserve", lambda: None)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _without_excuses((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _without_excuses((yield))


def _without_excuses(report):
    """Where every outside program is meant to be installed, a missing one is a failure."""
    if report.skipped and os.environ.get("WAVED_TEST_ALL_INSTALLED"):
        reason = str(report.longrepr)
        if "needs " in reason and "TRAASH_BIN" not in reason:
            report.outcome, report.longrepr = "failed", reason
    return report

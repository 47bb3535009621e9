import shutil
import tempfile
from pathlib import Path

import pytest

from tests.support.traash.mux import PrivateMux
from tests.support.waiting import alive
from tests.terminals.contract.shells import PROMPT, shell_environment
from tests.terminals.traash.bench import Bench, until


@pytest.fixture
def folder():
    """Short enough for the server's socket."""
    path = Path(tempfile.mkdtemp(prefix="traash-"))
    yield path
    shutil.rmtree(path, ignore_errors=True)


@pytest.fixture
def shell():
    return "bash"


@pytest.fixture
def mux(folder, shell):
    """Not started yet."""
    server = PrivateMux(shell_environment(folder, shell) | {"XDG_RUNTIME_DIR": str(folder)})
    yield server
    server.close()


@pytest.fixture
async def idle_bench(mux, folder, monkeypatch):
    """Neither the server nor the terminal has been started."""
    monkeypatch.setenv("HOME", str(folder))
    monkeypatch.delenv("XDG_DATA_HOME", raising=False)
    state = folder / ("longer than a socket address " * 4) / "state"
    state.mkdir(parents=True)
    monkeypatch.chdir(state)
    bench = Bench(mux, state)
    yield bench
    await bench.stop()
    mux.close()
    await until(lambda: all(not alive(pid) for pid in bench.keepers - {None}))


@pytest.fixture
async def bench(idle_bench):
    """Connected to a server whose one shell is at its prompt."""
    idle_bench.mux.start()
    await idle_bench.see(PROMPT.strip())
    await idle_bench.start()
    return idle_bench

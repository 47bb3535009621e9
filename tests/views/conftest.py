import subprocess

import pytest

from tests.support.programs import needs
from tests.support.wave.desk import desk


@pytest.fixture(scope="module")
def wave_user():
    """Its `box` also serves the callers who sit outside Wave."""
    with desk("stock") as user:
        yield user


class Tmux:
    def __init__(self, box, name):
        self.env = box.env | {"LESS": "-F", "TERM": "xterm"}
        self.command = [needs("tmux"), "-f/dev/null", "-S", str(box.runtime / name)]
        self("new-session", "-d", "-x120", "-c", box.work)
        address = self("display-message", "-p", "#{socket_path},#{pid},0").strip()
        self.inside = {"TMUX": address, "TMUX_PANE": "%0"}

    def __call__(self, *arguments):
        return subprocess.check_output([*self.command, *arguments], env=self.env, text=True)


@pytest.fixture
def tmux(wave_user, request):
    server = Tmux(wave_user.box, f"tmux{abs(hash(request.node.name))}")
    yield server
    server("kill-server")

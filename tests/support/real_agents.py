"""The makers' own agent programs, shut in with a mock model.

They run in a network namespace that has only loopback, with an emptied environment, a temporary
home and a dummy key. The mock listens inside that namespace but is served by the test's own
process, so a script is an ordinary closure.
"""

import json
import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.mock_model import MockModel

_HOLD_NAMESPACE = """
import fcntl, socket, struct, sys
SIOCSIFFLAGS, IFF_UP = 0x8914, 1
fcntl.ioctl(socket.socket(), SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
listener = socket.create_server(("127.0.0.1", 0))
channel = socket.socket(fileno=0)
socket.send_fds(channel, [b"."], [listener.fileno()])
channel.recv(1)
"""


class Island:
    """A loopback-only namespace. Start what must live there with `enter` in front, and `env`."""

    def __init__(self, home: Path, programs: str):
        self._programs = programs
        self._channel, theirs = socket.socketpair()
        with theirs:
            unshare = ["unshare", "--map-root-user", "--net"]
            self._holder = subprocess.Popen(
                [*unshare, sys.executable, "-c", _HOLD_NAMESPACE], stdin=theirs
            )
        _, descriptors, _, _ = socket.recv_fds(self._channel, 1, 1)
        if not descriptors:
            self._holder.wait()
            pytest.skip("needs user and network namespaces")
        self.model = MockModel(socket.socket(fileno=descriptors[0]))
        self.enter = [shutil.which("nsenter"), f"--target={self._holder.pid}", "--user", "--net"]
        self.enter.append("--preserve-credentials")
        self.env = self._settle(home)

    def _settle(self, home):
        url = self.model.url
        opencode = home / "opencode.json"
        files = {
            home / ".codex/config.toml": (
                'model_provider = "mock"\n[model_providers.mock]\nname = "mock"\n'
                f'base_url = "{url}/v1"\nenv_key = "OPENAI_API_KEY"\nwire_api = "responses"\n'
            ),
            home / ".gemini/settings.json": json.dumps(
                {
                    "security": {"auth": {"selectedType": "gemini-api-key"}},
                    "model": {"name": "gemini-2.5-flash"},
                    "privacy": {"usageStatisticsEnabled": False},
                }
            ),
            opencode: json.dumps(
                {
                    "model": "anthropic/claude-sonnet-4-6",
                    "provider": {"anthropic": {"options": {"baseURL": f"{url}/v1"}}},
                }
            ),
        }
        for path, text in files.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
        node = os.path.dirname(shutil.which("node") or "/usr/bin/node")
        folders = [self._programs, os.path.dirname(sys.executable), node, "/usr/bin", "/bin"]
        return {
            "HOME": str(home),
            "PATH": os.pathsep.join(folders),
            "ANTHROPIC_API_KEY": "dummy",
            "ANTHROPIC_BASE_URL": url,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "OPENAI_API_KEY": "dummy",
            "GEMINI_API_KEY": "dummy",
            "GOOGLE_GEMINI_BASE_URL": url,
            "OPENCODE_CONFIG": str(opencode),
            "OPENCODE_DISABLE_MODELS_FETCH": "1",
        }

    def needs(self, agent):
        if not shutil.which(agent, path=self._programs):
            pytest.skip(f"needs {agent} in the folder that WAVED_TEST_AGENTS names")

    def run(self, *argv, env=None, input="", **options):
        """Run a program inside, with `env` laid over the island's own."""
        return subprocess.run(
            [*self.enter, *argv],
            env=self.env | (env or {}),
            input=input,
            capture_output=True,
            text=True,
            **options,
        )

    def close(self):
        self.model.close()
        self._channel.close()
        self._holder.wait()


@pytest.fixture
def island(tmp_path):
    programs = os.environ.get("WAVED_TEST_AGENTS")
    if not programs:
        pytest.skip("needs the agents' programs, in the folder that WAVED_TEST_AGENTS names")
    if not (shutil.which("unshare") and shutil.which("nsenter")):
        pytest.skip("needs unshare and nsenter")
    island = Island(tmp_path / "agent-home", programs)
    yield island
    island.close()

import json
import sys
import tempfile
from pathlib import Path

import pytest

from tests.agents.record import RECORDED
from tests.support.sandbox import Sandbox
from waved_protocol.messages.delegation import Delegate

STAND_IN = [sys.executable, "-SE", str(Path(__file__).with_name("stand_in.py"))]
REPLAY = """
sed -n 's/^out //p' "$RUN"
sed -n 's/^err //p' "$RUN" >&2
exit $(sed -n 's/^exit //p' "$RUN")
"""
CONFIG = f"""
[agents.claude]
argv = {json.dumps(STAND_IN)}
like = "claude"

[agents.sh]
argv = ["sh"]

[agents.absent]
argv = ["no-such-agent"]

[agents.echo]
argv = ["cat"]

[agents.guarded]
argv = ["sh", "-c", 'echo "$@"', "sh"]
access = {{ read = ["--look"], edit = ["--touch"] }}

[agents.stalling-opencode]
argv = ["sh", "-c", 'sed -n "s/^out //p" "$RUN"; exec sleep 600']
like = "opencode"

[jobs]
kill_grace = 30

[queues.metered]
daily_budget = 5
""" + "".join(
    f'[agents.replay-{like}]\nlike = "{like}"\nargv = ["sh", "-c", {json.dumps(REPLAY)}]\n'
    for like in ("claude", "codex", "gemini", "opencode")
)


class Desk:
    """One test's folder and stand-in agent, on a daemon that it may share."""

    def __init__(self, box):
        self.box = box
        self.home = Path(tempfile.mkdtemp(dir=box.root))
        self.work = self.home / "work"
        self.work.mkdir()
        self.env = {"STAND_IN": str(self.home)}
        self.play({})

    def play(self, *turns):
        (self.home / "turns.json").write_text(json.dumps(turns))

    def replay(self, agent, name):
        self.env["RUN"] = str(RECORDED / f"{agent}-{name}.txt")
        return f"replay-{agent}"

    @property
    def calls(self):
        log = self.home / "calls.jsonl"
        text = log.read_text() if log.exists() else ""
        return [json.loads(line) for line in text.split("\n")[:-1]]

    def queue(self, prompt="the task", **fields):
        defaults = {"cwd": str(self.work), "env": self.box.env | self.env}
        return self.box.client.call(Delegate(prompt=prompt, **defaults | fields)).id

    def run(self, prompt="the task", **fields):
        return self.box.wait(self.queue(prompt, **fields))

    def show(self, job):
        return self.box.client.show(job)

    def wavectl(self, *args, **options):
        return self.box.wavectl(*args, env=self.env, cwd=self.work, **options)

    def retry(self, job):
        return self.box.wait(int(self.wavectl("retry", job, check=0).stdout))


@pytest.fixture(scope="package")
def office():
    with Sandbox() as box:
        yield box.start(CONFIG)


@pytest.fixture
def desk(office):
    return Desk(office)


@pytest.fixture
def own_desk(sandbox):
    """For a test that holds an agent's jobs or restarts the daemon."""
    return Desk(sandbox.start(CONFIG))

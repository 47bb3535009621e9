"""`events --pretty` and `status --follow`."""

import json
import re

import pytest

from tests.support.waiting import PATIENCE
from waved.cli.event_text import describe
from waved_protocol.messages.jobs import SetQueue


def test_pretty_events_are_one_harmless_line_each(waved):
    waved.wait(waved.submit("exit 3 # \x1b]0;title\x07\n# \udcff"))
    waved.client.publish("de\x1b[2Jploy", {"env": "pröd\u009b\n"})
    lines = waved.wavectl("events", "--pretty", "--no-follow", check=0).stdout.splitlines()
    assert len(lines) == len(waved.events())
    assert all(line.isprintable() for line in lines)
    assert re.search(r":\d\d job_finished +#1 exit 3 .*  failed after \S+  exit code 3$", lines[-2])
    assert lines[-1].endswith(r'de\x1b[2Jploy  {"env": "pröd\x9b\n"}')


@pytest.mark.parametrize(
    ("fields", "text"),
    [
        ({"type": "command_finished", "exit_code": 0, "job": None}, "tmux:dev:1  exit_code=0"),
        ({"type": "title_changed", "title": "a b"}, 'tmux:dev:1  title="a b"'),
        ({"type": "pane_output", "data_base64": "G1sySv8="}, r"tmux:dev:1  \x1b[2J\xff"),
        ({"type": "not_invented_yet", "list": [1]}, "tmux:dev:1  list=[1]"),
    ],
)
def test_a_terminals_event_names_its_pane(fields, text):
    assert describe({"ts": 0, "terminal": "tmux", "session": "dev", "pane_id": 1, **fields}) == text


def test_status_follows_changes_and_restarts(sandbox):
    follower = sandbox.start_wavectl("status", "--json", "--follow")
    lines = map(json.loads, follower.stdout)
    assert next(lines)["error"]["code"] == "unavailable"
    sandbox.start().client.call(SetQueue(paused=True))
    next(line for line in lines if line["queues"][0]["paused"])
    sandbox.submit("true")
    assert next(line for line in lines if line["jobs"]["queued"])["jobs"]["queued"] == 1
    sandbox.kill()
    next(line for line in lines if "error" in line)
    sandbox.start()
    assert next(lines)["pid"] == sandbox.daemon.pid
    sandbox.configure("[nonsense]")
    sandbox.wavectl("reload", check=1)
    assert "nonsense" in next(line for line in lines if line["notices"])["notices"][0]
    follower.stdout.close()
    assert follower.wait(PATIENCE) == 0


def test_status_in_a_pipe_says_what_its_figures_are(sandbox):
    sandbox.start().wavectl("pause", check=0)
    lines = sandbox.wavectl("status", check=0).stdout.splitlines()
    assert "queue default: 0 of 4 slots busy, 0 queued, paused" in lines
    assert "terminal local: connected" in lines

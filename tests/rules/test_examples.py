"""The rules of config.example.toml, switched on."""

import json
import re
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from tests.support.programs import needs

EXAMPLE = Path(__file__).parents[2] / "config.example.toml"
TITLE = "make -- $(reboot) `x` 'y'"


def example(name):
    table = re.search(rf"(?ms)^#\[rules\.{name}\].*?(?=\n\n|\Z)", EXAMPLE.read_text())[0]
    return re.sub(r"(?m)^#(?=[^ ])", "", table) + "\n"


def try_out(sandbox, name, **event):
    event = json.dumps(event)
    return sandbox.wavectl("rules", "test", name, "--event", event, "--run", check=0).stdout


@pytest.fixture
def desktop(sandbox):
    """A daemon's environment whose `notify-send` writes to a file."""
    program = sandbox.home / "notify-send"
    program.write_text(f'#!/bin/sh\nprintf "%s\\n" "$@" > {sandbox.home}/notice\n')
    program.chmod(0o700)
    return {"PATH": f"{sandbox.home}:{sandbox.env['PATH']}"}


@pytest.mark.slow
def test_a_long_job_brings_a_notice(sandbox, desktop):
    needs("jq")
    sandbox.start(example("long-job"), desktop)
    try_out(
        sandbox, "long-job", type="job_finished", job=7, state="failed", duration=301, title=TITLE
    )
    assert f"job 7 failed: {TITLE}" in (sandbox.home / "notice").read_text()


@pytest.mark.slow
def test_a_failed_command_is_explained_in_its_folder(sandbox, desktop):
    project = sandbox.home / "src" / "app"
    project.mkdir(parents=True)
    agent = '[agents.claude]\nargv = ["sh", "-c", "pwd; cat"]'
    sandbox.start(example("explain-failure") + agent, desktop)
    answer = try_out(
        sandbox, "explain-failure", type="command_finished", cwd=str(project), exit_code=2
    )
    assert answer.startswith(f"{project}\nA command just failed")
    assert sandbox.client.show(1).delegation.access == "read"


def test_a_failed_job_is_posted_to_the_webhook(sandbox, ruled):
    needs("curl")
    posted = []

    class Hook(BaseHTTPRequestHandler):
        def do_POST(self):
            posted.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(204)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Hook) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        config, replaced = re.subn(r"https://example\.com", url, example("webhook"))
        assert replaced == 1
        sandbox.start(config)
        sandbox.wait(sandbox.submit("true"))
        failed = sandbox.submit("false")
        assert ruled.jobs("webhook", 1)[0].state == "succeeded"
    assert posted == sandbox.events("job_finished", job=failed)

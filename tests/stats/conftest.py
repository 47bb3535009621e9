import json

import pytest

from tests.support.sandbox import Sandbox
from waved_protocol.messages.delegation import Delegate

RESULT = {
    "type": "result",
    "result": "Done.",
    "total_cost_usd": 0.25,
    "modelUsage": {"m": {"inputTokens": 100, "outputTokens": 20}},
}
CONFIG = f"""
[agents.paid]
like = "claude"
argv = ["sh", "-c", {json.dumps(f"echo '{json.dumps(RESULT)}'")}]
"""
ODD_QUEUE = 'a "b" \\c\nd'


@pytest.fixture(scope="package")
def counted():
    """Six jobs ended and were removed, and then the daemon was killed."""
    with Sandbox() as box:
        box.start(CONFIG)
        failing = box.submit("exit 1", retries=0)
        jobs = [failing, box.submit("true"), box.submit("true", after=[failing])]
        jobs.append(box.submit("true", queue=ODD_QUEUE))
        request = Delegate(agent="paid", prompt="go", access="read", env=box.env)
        jobs += [box.client.call(request).id for _ in range(2)]
        box.records = [box.wait(job) for job in jobs]
        box.wavectl("clean", check=0)
        assert box.json("list", "--json") == []
        box.restart()
        yield box

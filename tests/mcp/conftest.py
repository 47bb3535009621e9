import json

import pytest
from anyio.from_thread import start_blocking_portal

from tests.support.sandbox import Sandbox
from tests.worktrees.scripted import CONFIG


class Caller:
    """The SDK's own client, talking to a real `wavectl mcp`."""

    def __init__(self, portal, client, box):
        self.portal, self.client, self.box = portal, client, box

    def __call__(self, tool, /, **arguments):
        result = self.portal.call(self.client.call_tool, tool, arguments)
        assert not result.is_error, result.content
        assert json.loads(result.content[0].text) == result.structured_content
        return result.structured_content

    def refusal(self, tool, /, **arguments):
        result = self.portal.call(self.client.call_tool, tool, arguments)
        assert result.is_error, result.content
        return result.content[0].text


@pytest.fixture(scope="module")
def call():
    sdk = pytest.importorskip("mcp", reason="needs the mcp extra")
    with Sandbox() as box, start_blocking_portal() as portal:
        box.start(CONFIG)
        server = sdk.StdioServerParameters(
            command=str(box.bin / "wavectl"),
            args=["mcp"],
            env=box.env | {"MARK": "m"},
            cwd=box.work,
        )
        with portal.wrap_async_context_manager(sdk.Client(server)) as client:
            yield Caller(portal, client, box)

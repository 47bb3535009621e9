"""The real Claude Code calls the server, against the mock model."""

import json

import pytest

from tests.support.mock_model import Say, Tool, Write
from tests.support.sandbox import Sandbox
from tests.worktrees.repositories import make_repository
from waved_protocol.messages.delegation import Delegate
from waved_protocol.messages.worktrees import Apply

pytestmark = pytest.mark.slow

SERVER = json.dumps({"mcpServers": {"waved": {"command": "wavectl", "args": ["mcp"]}}})
WITH_SERVER = ["--mcp-config", SERVER, "--strict-mcp-config", "--allowedTools=mcp__waved"]


@pytest.fixture
def box(island):
    pytest.importorskip("mcp", reason="needs the mcp extra")
    island.needs("claude")
    with Sandbox(env=island.env, prefix=island.enter) as sandbox:
        yield sandbox.start()


def waved(tool, **arguments):
    return Tool(f"mcp__waved__{tool}", arguments)


def test_claude_delegates_to_claude_in_a_worktree_resumes_it_and_applies(island, box):
    repo = make_repository(box.work / "repo", {"a": "a\n"})
    boss = [
        waved("delegate", prompt="write first.txt", worktree=True, wait=0),
        waved("wait", jobs=[1]),
        waved("delegate", prompt="write second.txt", resume=1),
        waved("apply", job=2),
        waved("run", command="cat first.txt second.txt"),
        waved("events", types=["job_finished"]),
    ]

    def script(turn):
        done = len(turn.results)
        if turn.mentions("you are in charge"):
            return boss[done] if done < len(boss) else Say("all done")
        name, before = ("second", 1) if turn.mentions("write second.txt") else ("first", 0)
        folder = box.client.show(1).delegation.worktree.path
        return Write(f"{folder}/{name}.txt", name) if done == before else Say(f"wrote {name}")

    island.model.script = script
    claude = island.run("claude", "-p", "you are in charge", *WITH_SERVER, cwd=repo, env=box.env)

    assert claude.stdout == "all done\n", claude.stderr
    queued, waited, resumed, applied, ran, events = island.model.turns[-1].results
    assert "still running" in queued
    assert "wrote first" in waited
    assert "wrote second" in resumed
    assert "applied job 2" in applied
    assert "firstsecond" in ran
    assert events.count("job_finished") == 3
    assert box.client.call(Apply(job=1)).outcome == "already_applied"


def test_job_that_calls_the_server_passes_on_its_access_ceiling(island, box):
    def script(turn):
        if turn.mentions("you are in charge") and len(turn.results) < 2:
            return waved("delegate", prompt="look", **({} if turn.results else {"access": "edit"}))
        return Say("done")

    island.model.script = script
    options = {"cwd": str(box.work), "env": box.env, "agent_args": WITH_SERVER}
    parent = box.client.call(Delegate(prompt="you are in charge", access="read", **options)).id

    assert box.wait(parent).state == "succeeded"
    assert "denied" in island.model.turns[-1].results[0]
    child = box.client.show(parent + 1)
    assert (child.parent, child.delegation.access, child.state) == (parent, "read", "succeeded")

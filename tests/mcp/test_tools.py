import subprocess
import sys

import jsonschema
import pytest

from tests.support.programs import needs
from tests.support.tmux import PrivateTmux
from tests.support.waiting import until
from tests.worktrees.repositories import make_repository
from tests.worktrees.scripted import CONFIG, await_file, script
from waved.client import AsyncClient
from waved.mcp import job_tools
from waved.mcp.tool import MAX_TEXT_BYTES


def test_every_tool_has_a_description_and_a_self_contained_schema(call):
    tools = {tool.name: tool for tool in call.portal.call(call.client.list_tools).tools}
    assert {"delegate", "run", "wait", "cancel", "result", "events", "pane_send"} <= set(tools)
    for tool in tools.values():
        jsonschema.Draft202012Validator.check_schema(tool.input_schema)
        assert tool.description
        assert "$ref" not in str(tool.input_schema)
        assert "env" not in tool.input_schema["properties"]
    assert tools["result"].annotations.read_only_hint
    assert not tools["run"].annotations.read_only_hint


def test_run_has_the_servers_folder_and_environment_and_keeps_streams_apart(call):
    result = call("run", command="echo $MARK $PWD; cat >&2; printf '\\377'; exit 3", stdin="in")
    assert (result["state"], result["exit_code"]) == ("failed", 3)
    assert (result["stdout"], result["stderr"]) == (f"m {call.box.work}\n\ufffd", "in")


def test_delegate_returns_the_answer_and_passes_it_on(call):
    first = call("delegate", agent="sh", prompt="echo forty-two")
    assert (first["state"], first["answer"]) == ("succeeded", "forty-two\n")
    second = call("delegate", agent="sh", prompt="exec cat /dev/null", **{"with": [first["id"]]})
    assert call.box.client.show(second["id"]).after == [first["id"]]
    assert "sh" in [agent["name"] for agent in call("agents")["agents"]]


def test_job_that_takes_longer_is_still_running_until_it_ends_or_is_cancelled(call, tmp_path):
    slow = call("run", command=f"{await_file(tmp_path / 'go')}; echo late", wait=0, label="slow")
    endless = call("run", argv=["sleep", "600"], wait=0.01, label="slow")
    assert "still running" in slow["note"]
    assert [job["id"] for job in call("jobs", label="slow")["jobs"]] == [slow["id"], endless["id"]]

    assert call("cancel", jobs=[endless["id"]])["jobs"][0]["state"] == "cancelled"
    (tmp_path / "go").touch()
    assert call("wait", jobs=[slow["id"]])["jobs"][0]["stdout"] == "late\n"


async def test_wait_is_capped_whatever_is_asked_for(call, monkeypatch):
    monkeypatch.setattr(job_tools, "MAX_WAIT", 0.01)
    job = call.box.submit("sleep 600")
    (tool,) = (tool for tool in job_tools.TOOLS if tool.name == "wait")
    async with AsyncClient(call.box.socket) as daemon:
        result = await tool.run(daemon, tool.arguments(jobs=[job], wait=3600))
    assert "still running" in result["jobs"][0]["note"]
    call.box.client.cancel(job)


def test_long_output_is_cut_and_result_pages_through_it_without_splitting_characters(call):
    result = call("run", argv=[sys.executable, "-c", "print('€' * 30_000, end='!')"])
    assert result["stdout"].endswith("€!")
    assert result["stdout_cut"]["offset"] == 90_001 - MAX_TEXT_BYTES

    text, page = "", {"next_offset": 0, "size": 1}
    while page["next_offset"] < page["size"]:
        page = call("result", job=result["id"], offset=page["next_offset"])
        text += page["text"]
    assert text == "€" * 30_000 + "!"


def test_events_go_on_from_a_cursor_and_a_wait_ends_with_the_next_one(call):
    daemon = call.box.client
    for number in range(3):
        daemon.publish("tick", number)
    latest = call("events", types=["custom"], limit=2)
    assert [event["data"] for event in latest["events"]] == [1, 2]

    arguments = {"types": ["custom"], "since": latest["seq"], "wait": 45}
    waiting = call.portal.start_task_soon(call.client.call_tool, "events", arguments)
    until(lambda: daemon.status().subscribers, "the subscription")
    daemon.publish("huge", "x" * MAX_TEXT_BYTES)
    (event,) = waiting.result().structured_content["events"]
    assert (event["name"], event["cut"]) == ("huge", True)


def test_worktree_job_is_reviewed_and_applied(call):
    needs("git")
    repo = make_repository(call.box.work / "repo", {"a": "a\n"})
    prompt = script("echo b >> a; touch \"$(printf '\\377')\"")
    job = call("delegate", agent="sh", prompt=prompt, cwd="repo", worktree=True, label="w")["id"]
    assert "+b\n" in call("diff", job=job)["patch"]
    assert call("review", label="w")["jobs"][0]["answer"] == "done\n"
    assert call("apply", job=job)["outcome"] == "applied"
    assert (repo / "a").read_text() == "a\nb\n"


def test_a_job_that_changes_many_files_does_not_flood_its_caller(call):
    needs("git")
    repo = make_repository(call.box.work / "many", {"a": "a\n"})
    prompt = script("seq 250 | xargs touch")
    job = call("delegate", agent="sh", prompt=prompt, cwd="many", worktree=True)["id"]
    (review,) = call("review", jobs=[job])["jobs"]
    for result in (review, call("diff", job=job), call("apply", job=job)):
        assert (len(result["files"]), result["files_left_out"]) == (200, 50)
    assert all((repo / str(number)).exists() for number in range(1, 251))


def test_panes_and_tabs_are_driven_in_real_tmux(call):
    tmux = PrivateTmux(call.box.runtime, call.box.env)
    try:
        tmux.new_session("dev")
        call.box.configure(CONFIG + tmux.config())
        call.box.wavectl("reload", check=0)
        until(lambda: call("pane_list")["panes"], "the terminal")
        pane = call("pane_open", argv=["sh"])["address"]
        call("pane_send", pane=pane, text="echo $((6 * 7)) $PWD", enter=True)
        assert call("pane_wait", pane=pane)["idle"]
        until(lambda: f"42 {call.box.work}" in call("pane_read", pane=pane)["text"], "the output")
        call("pane_close", pane=pane)

        tab = call("tab_create", name="old")["id"]
        assert call("tab_rename", tab=tab, name="new")["name"] == "new"
        call("tab_delete", tab="new")
        assert len(call("tab_list")["tabs"]) == 1
    finally:
        tmux.close()


@pytest.mark.parametrize(
    ("tool", "arguments", "cause"),
    [
        ("run", {}, "either command or argv"),
        ("run", {"command": "true", "timeout": "soon"}, "not a duration"),
        ("delegate", {"prompt": "x", "worktre": True}, "unknown field `worktre`"),
        ("delegate", {"prompt": "x", "agent": "nobody"}, "nobody"),
        ("wait", {"jobs": [99_999]}, "there is no job 99999"),
        ("pane_read", {}, "`pane`"),
        ("nothing", {}, "there is no tool"),
    ],
)
def test_bad_call_is_an_error_that_names_its_cause(call, tool, arguments, cause):
    assert cause in call.refusal(tool, **arguments)


def test_missing_extra_is_explained(sandbox):
    program = "import sys; sys.modules['mcp'] = None; from waved.cli.main import main; main()"
    result = subprocess.run(
        [sys.executable, "-c", program, "mcp"], env=sandbox.env, capture_output=True, text=True
    )
    assert result.returncode == 1
    assert "-m pip install 'mcp" in result.stderr

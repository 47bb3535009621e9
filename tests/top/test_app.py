import json

import pytest

from waved_protocol.messages.jobs import SetQueue
from waved_protocol.messages.waves import StartWave

NASTY = "[bold red]x[/] [@click=app.quit]y[/] \x1b[2J\x1b]0;title\x07"
PLAN = [
    {"name": "schema", "prompt": "echo done", "access": "read"},
    {"name": "api", "prompt": "sleep 600", "after": ["schema"], "access": "read"},
    {"name": "docs", "prompt": "echo done", "after": ["api"], "access": "read"},
]
AGENTS = f"""
[agents.sh]
argv = ["sh"]
[agents.planner]
argv = ["echo", {json.dumps(f"<wave-tasks>{json.dumps(PLAN)}</wave-tasks>")}]
"""


async def test_one_key_follows_cancels_and_retries_the_selected_job(waved, top):
    waved.wait(waved.submit("exit 3"))
    async with top() as viewer:
        await viewer.sees("1", "failed", "exit code 3")
        job = waved.submit("echo $((6 * 7)); printf unfinished >&2; sleep 600")
        await viewer.sees("2", "running", "echo")
        await viewer.sees("default 1/4")
        await viewer.press("c", "down")
        assert waved.client.show(job).state == "running"
        await viewer.press("enter")
        await viewer.sees("│ 42")
        await viewer.sees("│ unfinished")
        await viewer.press("escape", "c")
        await viewer.sees("2", "cancelled", "echo")
        await viewer.press("r")
        await viewer.sees("3", "running", "echo")


async def test_no_markup_or_escape_takes_effect(waved, top):
    options = {"queue": "[red]q\x1b", "set_env": {"TEXT": NASTY}}
    waved.submit(f'echo "$TEXT"; sleep 600 # {NASTY}', **options)
    waved.client.publish(NASTY)
    async with top((200, 40)) as viewer:
        await viewer.sees("custom", r"[bold red]x[/] [@click=app.quit]y[/] \x1b[2J")
        await viewer.sees("queues", r"[red]q\x1b 1/")
        await viewer.sees("running", "[bold red]x[/]")
        await viewer.press("enter")
        await viewer.sees("│ [bold red]x[/] [@click=app.quit]y[/]  ")
        await viewer.sees("Job 1", "[bold red]x[/]")
        assert "\x1b" not in viewer.screen()


@pytest.mark.slow
async def test_a_filter_keeps_its_matches_through_a_flood(waved, top):
    async with top() as viewer:
        await viewer.press("4", "slash", *"rare", "enter")
        waved.client.publish("rare")
        with waved.connect() as line:
            line.ask(op="publish", events=[{"name": "common"}] * 6000 + [{"name": "rare too"}])
        await viewer.sees("rare too")
        assert viewer.screen().count("custom") == 2
        await viewer.press("escape")
        await viewer.sees("common")


async def test_it_reconnects_and_shows_what_happened_meanwhile(waved, top):
    waved.wait(waved.submit("echo before"))
    async with top() as viewer:
        await viewer.sees("succeeded", "echo before")
        waved.kill()
        await viewer.sees("not connected")
        waved.start().wavectl("clean", check=0)
        waved.client.call(SetQueue(paused=True))
        waved.submit("echo after")
        await viewer.sees("2 queued", "echo after")
        await viewer.sees("paused")
        assert viewer.app.board.job(1) is None
        assert viewer.screen().count("#1 echo before  succeeded") == 1


async def test_a_wave_shows_its_graph_and_can_be_cancelled(sandbox, top):
    sandbox.start(AGENTS)
    async with top((120, 40)) as viewer:
        where = {"cwd": str(sandbox.work), "env": sandbox.env}
        sandbox.client.call(StartWave(goal="Ship it", planner="planner", agents=["sh"], **where))
        await viewer.sees("1 Ship it", "working", "1/3")
        await viewer.sees("└ schema", "succeeded")
        await viewer.sees("  └ api ← schema", "running")
        await viewer.sees("    └ docs ← api", "waiting")
        assert "wave 1: working, round 1 of 20" in sandbox.wavectl("status", check=0).stdout
        await viewer.press("2", "down", "c")
        await viewer.sees("1 Ship it", "cancelled")


@pytest.mark.slow
async def test_only_the_end_of_a_long_output_is_read(waved, top):
    waved.wait(waved.submit("seq 500000; printf '%0200d' 7"))
    async with top() as viewer:
        await viewer.sees("succeeded", "seq")
        await viewer.press("enter")
        await viewer.sees("│ 500000")
        await viewer.sees("0007 ")
        await viewer.press("home")
        await viewer.sees("│ 498")


@pytest.mark.slow
async def test_ten_thousand_jobs_and_a_flood_leave_the_selection_on_its_job(waved, top):
    waved.client.call(SetQueue(paused=True))
    with waved.connect() as line:
        for number in range(1, 10_001):
            line.send(op="submit", argv=["echo", f"n{number}"])
        assert all("result" in line.receive() for _ in range(10_000))
        async with top() as viewer:
            await viewer.sees("echo n1 ")
            await viewer.press("end", "up")
            waved.client.cancel(1)
            line.ask(op="publish", events=[{"name": "tick"}] * 50_000 + [{"name": "the end"}])
            await viewer.sees("the end")
            await viewer.press("c")
            await viewer.sees("9999 cancelled")
            await viewer.sees("9,998 queued", "2 cancelled")

"""Jobs in blocks of the Wave double."""

import pytest

from tests.support.waiting import alive, pid_in, until
from tests.support.wave.desk import desk
from waved_protocol.errors import WavedError
from waved_protocol.messages.panes import OpenPane

NEEDS_FORK = r"needs a Wave with wsh sendkeys \(v0.17.4\+\)"


def test_a_caller_in_wave_gets_a_block_in_its_tab_and_keeps_the_focus(either):
    ran = either.wavectl("run", "-c", "echo out; echo err >&2; exit 3")
    assert (ran.returncode, ran.stdout, ran.stderr) == (3, "out\n", "err\n")
    block = either.block(either.event("job_finished", exit_code=3)["pane"])
    assert block.tab is either.wave.home.tab
    until(lambda: "out" in block.lines())
    assert either.wave.focused is either.wave.home


def test_wsh_works_inside_a_job_and_acts_on_the_jobs_own_block(either):
    job, output = either.run("wsh setmeta seen=true && wsh ssh there && echo $WAVETERM_TABID")
    block, home = either.block(job.pane), either.wave.home
    assert output == f"metadata set\n{home.tab.id}\n"
    assert (block.meta["seen"], block.meta["connection"]) == (True, "there")
    assert not {"seen", "connection"} & home.meta.keys()


def test_a_job_queued_inside_a_job_also_runs_in_wave(fork):
    _, output = fork.run("echo $WAVETERM_BLOCKID; wavectl run -- printenv WAVETERM_BLOCKID")
    outer, inner = output.split()
    assert outer != inner
    assert {outer, inner} <= fork.wave.blocks.keys() - {fork.wave.home.id}


def test_delegation_works_on_stock_wave():
    with desk("stock", '[agents.echo]\nargv = ["cat"]') as user:
        prompt = """don't\n$(x) "y" !z"""
        asked = user.wavectl("delegate", "--agent", "echo", "--prompt", prompt, check=0)
        assert asked.stdout.rstrip("\n") == prompt
        assert user.block(user.box.client.show(1).pane).tab is user.wave.home.tab
        user.wavectl("view", "1", "--ai", check=0)
        assert user.wave.attachments[0]["data"].decode() == asked.stdout


def test_a_caller_elsewhere_may_name_wave_once_it_has_a_token_but_is_not_sent_there(stock):
    stock.run("true")
    assert stock.run("true", env=stock.box.env, on="wave")[0].terminal == "wave"
    job, output = stock.run("env", env=stock.box.env)
    assert (job.terminal, "WAVETERM" in output) == ("local", False)


def test_outside_wave_that_is_said_once(shared):
    refused = shared.wavectl("run", "--on", "wave", "--", "true", check=125)
    assert refused.stderr.count("\n") == 1
    assert "not Wave Terminal" in refused.stderr
    assert "wave" not in [terminal.name for terminal in shared.client.status().terminals]


def test_closing_a_jobs_block_ends_the_job(stock):
    job = stock.submit("echo $$ >closed.pid; sleep 999")
    pid = pid_in(stock.box.work / "closed.pid")
    stock.wave.delete_block(stock.block(stock.box.running(job).pane))
    assert stock.box.wait(job).state in ("cancelled", "lost")
    until(lambda: not alive(pid))


def test_a_job_is_placed_on_the_fork(fork):
    job, _ = fork.run("true", target="this", position="up", size=30)
    expected = {"target": fork.wave.home.id, "position": "up", "size": 30}
    assert fork.block(job.pane).placement == expected


@pytest.mark.parametrize("placement", [{"tab": "1"}, {"target": "this"}, {"size": 30}])
def test_stock_wave_says_what_placement_needs(stock, placement):
    with pytest.raises(WavedError, match=NEEDS_FORK) as refusal:
        stock.submit("true", **placement)
    assert refusal.value.code == "unsupported"


def test_a_job_whose_tab_has_closed_runs_in_another_and_one_whose_target_has_fails(fork):
    wave = fork.wave
    seat = wave.add_block(wave.add_tab("brief", display=False), {"view": "preview"})
    env = fork.env | wave.env(seat)
    gate = fork.submit("until [ -e open ]; do sleep 0.02; done", on="local")
    unplaced = fork.submit("true", env=env, after=[gate])
    placed = fork.submit("true", env=env, after=[gate], target="this")
    wave.delete_block(seat)
    (fork.box.work / "open").touch()
    assert fork.block(fork.box.wait(unplaced).pane).tab is wave.home.tab
    assert fork.box.wait(placed).reason == f"there is no pane {fork.address(seat)}"


def test_a_block_that_never_starts_times_out_with_the_reason_and_is_removed():
    with desk("stock", '[jobs]\nstart_timeout = "2s"') as user:
        hidden = user.wave.add_tab("hidden", display=False)
        seat = user.wave.add_block(hidden, {"view": "term", "controller": "shell"})
        job, _ = user.run("touch ran", env=user.env | user.wave.env(seat))
        assert job.state == "failed"
        assert "only once its tab has been shown" in job.reason
        assert hidden.blocks == [seat]
        assert not (user.box.work / "ran").exists()


def test_a_build_without_createblock_runs_jobs_with_wsh_run():
    with desk("stock") as user:
        user.wave.missing = {"createblock", "focusblock"}
        job, output = user.run("wsh getmeta waved:made", env=user.env | {"API_KEY": "private"})
        assert output == "true\n"
        assert b"private" not in user.block(job.pane).files["env"]


def test_the_sibling_build_is_found_by_its_own_variables():
    with desk("fork", prefix="DANTETERM") as user:
        job, output = user.run("dsh getmeta --raw view; echo $DANTETERM_BLOCKID")
        assert output == f"term\n{user.block(job.pane).id}\n"


def test_a_remote_caller_gets_a_block_on_its_own_connection(stock):
    opened = stock.call(OpenPane, env=stock.env | {"WAVETERM_CONN": "me@build"})
    assert stock.block(opened.address).meta["connection"] == "me@build"


@pytest.mark.slow
def test_an_idle_runner_closes_its_block_and_no_other():
    with desk("stock") as user:
        user.run("true")
        until(lambda: list(user.wave.blocks) == [user.wave.home.id])

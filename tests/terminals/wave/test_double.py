"""The double has the surprises of the real `wsh` that the back end must survive."""

import json

import pytest

from tests.support.wave import FLAVOURS, WaveDouble


@pytest.fixture(params=FLAVOURS)
def wave(request):
    with WaveDouble(request.param) as double:
        yield double


def made(wave, *arguments, env=None):
    block_id = wave.wsh(*arguments, env=env).stdout.strip()[-36:]
    return wave.blocks[block_id]


def finished(block):
    block.reader.join()
    return block.lines()


def test_run_stores_the_environment_without_applying_it_and_drops_empty_arguments(wave):
    script = 'echo "$# [$FOO] [$WAVETERM_JWT] $PWD"; exit 3'
    env = wave.env() | {"FOO": "1"}
    block = made(wave, "run", "--cwd=/missing", "--", "sh", "-c", script, "sh", "", "x", env=env)
    assert finished(block)[:3] == [
        f"1 [] [] {wave.folder}",
        "",
        "process finished with exit code = 3",
    ]
    assert env["WAVETERM_JWT"].encode() in block.files["env"]


def test_a_block_starts_only_once_its_tab_is_shown(wave):
    hidden = wave.add_tab("hidden", display=False)
    block = made(wave, "run", "-c", "echo ran", env=wave.env() | {"WAVETERM_TABID": hidden.id})
    assert "no route" in wave.wsh("termscrollback", "-b", f"block:{block.id}").stderr
    unread = wave.wsh("readfile", "-b", f"block:{block.id}", "term")
    assert (block.process, unread.returncode, unread.stderr[:7]) == (None, 0, "[error]")
    wave.display(hidden)
    assert finished(block)[0] == "ran"


def test_a_command_without_runonce_runs_again_when_wave_restarts(wave):
    again = made(wave, "createblock", "term", "controller=cmd", "cmd=echo ran")
    once = made(wave, "run", "-c", "echo ran")
    assert finished(again).count("ran") == finished(once).count("ran") == 1
    wave.restart()
    assert (finished(again).count("ran"), once.process) == (2, None)


def test_deleteblock_ignores_its_argument_and_deletes_the_callers_block(wave):
    other = made(wave, "createblock", "preview")
    assert wave.wsh("deleteblock", other.id).stdout == "block deleted\n"
    assert list(wave.blocks) == [other.id]


def test_listings_and_values_are_not_what_they_seem(wave):
    assert wave.wsh("blocks", "list", "--json", "--view=web").stdout == "No blocks found\n"
    wave.wsh("setmeta", "a=007x", "b=7", "c/d=true", "controller=")
    meta = json.loads(wave.wsh("getmeta").stdout)
    assert meta == {"view": "term", "a": "007x", "b": 7, "c": {"d": True}}


def test_only_sendkeys_tells_the_fork_from_unreleased_upstream():
    with WaveDouble("main") as upstream:
        assert upstream.wsh("tab", "create", "x").returncode == 0
        assert len(upstream.tabs) == 1
        assert upstream.wsh("sendkeys", "--help").returncode == 1

"""The token: where it may never show, and life without it."""

import psutil
import pytest

from tests.support.waiting import pid_in, until
from tests.support.wave.desk import desk
from waved_protocol.errors import WavedError
from waved_protocol.messages.panes import ListPanes, OpenPane
from waved_protocol.messages.views import Notify

GATED = "echo $$ >>started; until [ -e open ]; do sleep 0.02; done; "


def wave_status(user):
    return next(t for t in user.box.client.status().terminals if t.kind == "wave")


def test_no_token_shows_in_a_file_log_event_record_or_command_line():
    with desk("fork") as user:
        box, wave = user.box, user.wave
        job = user.submit(GATED, notify=True)
        user.submit("true", after=[job])
        pid_in(box.work / "started")
        user.call(OpenPane, argv=["cat"])
        user.call(Notify, message="hello")
        shown = [
            box.wavectl(*command, env=user.env).stdout
            for command in (["status", "--json"], ["list", "--json"], ["doctor"])
        ]
        shown += [repr(box.events()), repr(wave.calls)]
        shown += [repr((block.meta, block.files)) for block in wave.every_block]
        shown += [repr(p.info["cmdline"]) for p in psutil.process_iter(["cmdline"])]
        shown += [repr(path.read_bytes()) for path in box.root.rglob("*") if path.is_file()]
        assert len(wave.tokens) >= 3
        assert not [text for text in shown for token in wave.tokens if token in text]


def test_a_restarted_daemon_gets_a_token_back_from_a_running_job():
    with desk("stock", "[queues.default]\nslots = 1") as user:
        box = user.box
        first = user.submit(GATED + "wsh getmeta --raw view")
        pid_in(box.work / "started")
        box.restart()
        until(lambda: wave_status(user).connected)
        user.event("gap", terminal="wave")
        assert box.client.call(Notify(message="back", on="wave")).via == "wave"
        (box.work / "open").touch()
        assert box.wait(first).state == "succeeded"
        assert len((box.work / "started").read_text().split()) == 1


def test_without_a_token_queued_jobs_run_headless_until_a_caller_brings_one():
    with desk("stock") as user:
        box = user.box
        box.wavectl("pause", check=0)
        queued = user.submit("true")
        box.restart()
        assert "token" in wave_status(user).problem
        with pytest.raises(WavedError, match="run wavectl in a block"):
            box.submit("true", on="wave")
        box.wavectl("resume", check=0)
        assert (box.wait(queued).state, box.wait(queued).terminal) == ("succeeded", "local")
        assert user.run("true")[0].terminal == "wave"


@pytest.mark.parametrize(
    "spoil", [lambda token: token + "x", pytest.param(lambda _: "nonsense", marks=pytest.mark.slow)]
)
def test_a_bad_token_is_named_and_does_not_lock_out_a_good_one(spoil):
    with desk("stock") as user:
        bad = user.env | {"WAVETERM_JWT": spoil(user.env["WAVETERM_JWT"])}
        job, _ = user.run("true", env=bad)
        assert (job.state, job.terminal) == ("succeeded", "local")
        assert "token" in wave_status(user).problem
        assert user.call(ListPanes).panes
        user.call(ListPanes, env=bad)
        assert user.run("true", env=user.box.env, on="wave")[0].state == "succeeded"


@pytest.mark.slow
def test_wave_may_quit_and_come_back_and_no_job_runs_twice():
    with desk("stock") as user:
        box, wave = user.box, user.wave
        job = user.submit(GATED)
        pid_in(box.work / "started")
        wave.quit()
        user.event("terminal_disconnected", terminal="wave")
        assert box.wait(job).state in ("cancelled", "lost")
        assert user.run("true")[0].terminal == "local"
        wave.restart()
        user.event("gap", terminal="wave")
        assert user.run("true")[0].terminal == "wave"
        assert len((box.work / "started").read_text().split()) == 1
        assert box.log.count("terminal_disconnected") == 1

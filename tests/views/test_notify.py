"""`wavectl notify` and `--notify`: in Wave (a double), in tmux, and through a stub notify-send."""

import os
import select
import sys

import pytest

from tests.support.waiting import until
from waved_protocol.messages.views import Notify

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")


@pytest.fixture
def desktop(wave_user, tmp_path):
    """The environment of a caller with a desktop, and what that has been asked to show."""
    stub, shown = tmp_path / "notify-send", tmp_path / "shown"
    stub.write_text(
        f'#!/bin/sh\nprintf \'%s\\0\' "$DISPLAY" "$@" >{shown}.new; mv {shown}.new {shown}\n'
    )
    stub.chmod(0o755)
    env = wave_user.box.env | {"PATH": f"{tmp_path}:{os.defpath}", "DISPLAY": "stub"}
    return env, lambda: until(shown.exists) and shown.read_text().split("\0")[:-1]


def test_wave_shows_a_notification_and_badges_the_callers_block(wave_user):
    wave_user.wavectl("notify", "--title=-t", "--failed", "--", "-it", "broke\x1b[2J", check=0)
    assert wave_user.wave.notifications[-1] == ("-t", "-it broke\\x1b[2J")
    assert wave_user.wave.home.badge == ("circle-xmark", "red")


@pytest.mark.parametrize("on", ["wave", "local"])
def test_a_job_notifies_where_its_caller_sits(wave_user, on):
    wave = wave_user.wave
    wave.home.badge, wave.notifications[:] = None, []
    wave_user.run("true", on=on)
    job, _ = wave_user.run("true", on=on, notify=True, label="build")
    assert until(lambda: wave.home.badge) == ("circle-check", "green")
    [(title, message)] = wave.notifications
    assert (title.partition(" after ")[0], message) == (f"job {job.id} succeeded", "build")


def test_a_job_that_is_retried_notifies_once_at_its_end(wave_user):
    wave = wave_user.wave
    wave.home.badge, wave.notifications[:] = None, []
    job, _ = wave_user.run("exit 3", on="local", notify=True, retries=1)
    assert until(lambda: wave.home.badge) == ("circle-xmark", "red")
    assert [title.partition(" after ")[0] for title, _ in wave.notifications] == [
        f"job {job.id} failed"
    ]


def test_tmux_shows_a_message_to_whoever_is_attached(wave_user, tmux):
    screen, terminal = os.openpty()
    attach = [*tmux.command, "attach"]
    wave_user.box.spawn(attach, tmux.env, stdin=terminal, stdout=terminal)
    until(lambda: tmux("list-clients"))
    assert wave_user.call(Notify, env=tmux.inside, message="50% #{pid}").via.startswith("tmux")
    seen = bytearray()

    def shown():
        if select.select([screen], [], [], 0)[0]:
            seen.extend(os.read(screen, 65536))
        return b"waved: 50% #{pid}" in seen

    until(shown)
    os.close(screen)
    os.close(terminal)


@on_linux
def test_the_desktop_serves_when_nobody_is_attached(wave_user, tmux, desktop):
    env, shown = desktop
    assert wave_user.call(Notify, env=env | tmux.inside, message="<b>a\\n\nb").via == "desktop"
    assert shown()[-3:] == ["--", "waved", "&lt;b&gt;a\\\\n\nb"]


@on_linux
def test_a_headless_job_notifies_its_callers_desktop(wave_user, desktop):
    env, shown = desktop
    job, _ = wave_user.run("sleep 999", env=env, notify=True, timeout=0.05)
    display, *_, title, message = shown()
    assert (display, title.partition(" after ")[0]) == ("stub", f"job {job.id} timed out")
    assert message == f"sleep 999: {job.reason}"


def test_with_nowhere_to_show_it_notify_fails_and_a_job_does_not(wave_user, tmp_path):
    box, bare = wave_user.box, {"PATH": str(tmp_path)}
    assert "is not installed" in box.wavectl("notify", "hello", env=bare, check=1).stderr
    assert wave_user.run(":", env=bare, notify=True)[0].state == "succeeded"
    until(lambda: "notification_lost" in box.log)

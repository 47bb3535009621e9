"""The runner's side of a pane, in real tmux."""

import os
import signal

import pytest

from tests.support.sandbox import Sandbox
from tests.support.tmux import PrivateTmux
from tests.support.waiting import alive, pid_in, until


@pytest.fixture(scope="module")
def box():
    with Sandbox() as sandbox:
        sandbox.tmux = PrivateTmux(sandbox.root, sandbox.env)
        sandbox.tmux.new_session("dev")
        yield sandbox.start(sandbox.tmux.config())
        sandbox.tmux.close()


def pane_of(box, job):
    return "%" + until(lambda: box.client.show(job).pane).rpartition(":")[2]


def see(box, pane, text):
    return until(lambda: text in (now := box.tmux("capture-pane", "-pt", pane)) and now, text)


def test_the_pane_shows_the_output_and_takes_no_orders_from_it(box):
    forged = r"\033]2;forged\007\033]133;D;9\007\033[6n"
    job = box.submit(f"printf '{forged}%s\\n' $((6 * 7)) $TMUX_PANE", on="tmux")
    pane = pane_of(box, job)
    assert f"42\n{pane}\n" in see(box, pane, f"job {job} succeeded")
    assert box.tmux.show(pane, "#{pane_title}").startswith(f"job {job}: printf")
    assert box.client.output(job).startswith(b"\x1b]2;forged\x07")
    finished = until(lambda: box.events("command_finished", job=job))
    assert [event["exit_code"] for event in finished] == [0]


def test_ctrl_c_in_the_pane_ends_the_tree_and_keeps_the_pane(box, tmp_path):
    job = box.submit(f"setsid sleep 99 & echo $! > {tmp_path}/pid; wait", on="tmux")
    pid, pane = pid_in(tmp_path / "pid"), pane_of(box, job)
    box.tmux("send-keys", "-t", pane, "C-c")
    assert (box.wait(job).state, alive(pid)) == ("cancelled", False)
    assert pane_of(box, box.wait(box.submit("true", on="tmux")).id) == pane


def test_a_kept_pane_takes_no_job_until_it_is_freed(box):
    kept = pane_of(box, box.wait(box.submit("echo look", on="tmux", keep=True)).id)
    see(box, kept, "press Enter")
    other = box.submit("sleep 99", on="tmux")
    assert pane_of(box, other) != kept
    box.tmux("send-keys", "-t", kept, "C-d")
    until(lambda: kept not in box.tmux("list-panes", "-aF", "#D").split())
    box.client.cancel(other)


def test_a_frozen_terminal_does_not_hold_a_job_up(box):
    job = box.submit("until [ -e thaw ]; do sleep 0.02; done; seq 2000000", on="tmux")
    pane = pane_of(box, job)
    server = int(box.tmux.show(pane, "#{pid}"))
    os.kill(server, signal.SIGSTOP)
    try:
        (box.work / "thaw").touch()
        assert box.wait(job).stdout_bytes == 14888896
    finally:
        os.kill(server, signal.SIGCONT)
    assert "2000000" in see(box, pane, f"job {job} succeeded")


def test_a_job_that_detaches_a_process_gets_a_fresh_runner_in_the_same_pane(box):
    first = box.wait(box.submit("nohup sleep 99 >/dev/null 2>&1 & echo $!", on="tmux"))
    second = box.wait(box.submit("sleep 99", on="tmux", timeout=0.05))
    assert second.state == "timed_out"
    assert alive(int(box.client.output(first.id)))


def test_a_tty_job_can_be_typed_into_and_gets_ctrl_c_itself(box):
    script = (
        "trap 'echo caught; exit 3' INT; test -t 0 && read a </dev/tty; echo got $a >&2; read b"
    )
    job = box.submit(f"echo ready; {script}", on="tmux", tty=True)
    pane = pane_of(box, job)
    until(lambda: box.client.output(job))
    box.tmux("send-keys", "-t", pane, "hi", "Enter")
    until(lambda: b"got hi" in box.client.output(job))
    box.tmux("send-keys", "-t", pane, "C-c")
    assert box.wait(job).exit_code == 3
    assert box.client.output(job) == b"ready\r\nhi\r\ngot hi\r\n^Ccaught\r\n"


def test_a_still_screen_ends_a_job_with_its_text(box):
    script = r"seq 100; printf 'wrong\r\033[Kright'; while :; do printf '\rright'; sleep 0.1; done"
    result = box.wavectl("run", "--on", "tmux", "--tty", "--quiet-for", "1s", "-c", script, check=0)
    assert result.stdout.split() == [*map(str, range(1, 101)), "right"]


def test_a_pane_closed_while_the_daemon_is_away_ends_its_job(box, tmp_path):
    job = box.submit(f"echo $$ > {tmp_path}/pid; sleep 99", on="tmux")
    pid, pane = pid_in(tmp_path / "pid"), pane_of(box, job)
    box.stop()
    box.tmux("kill-pane", "-t", pane)
    record = box.start().wait(job)
    assert (record.state, record.reason, alive(pid)) == ("cancelled", "its pane was closed", False)
    assert box.client.status().queues[0].running == 0

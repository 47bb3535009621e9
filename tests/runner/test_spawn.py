import os
import signal

import pytest

from tests.support.sandbox import Sandbox
from tests.worktrees.scripted import CONFIG, finished


def ignore_and_block_signals():
    for number in (signal.SIGUSR1, signal.SIGALRM, signal.SIGQUIT, signal.SIGRTMIN + 1):
        signal.signal(number, signal.SIG_IGN)
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR2])


@pytest.fixture(scope="module")
def daemon():
    with Sandbox() as sandbox:
        yield sandbox.start(CONFIG, preexec_fn=ignore_and_block_signals)


def parse_signal_masks(status):
    lines = (line.split() for line in status.splitlines())
    # The C library reserves two signals, whose dispositions a program cannot change.
    valid = sum(1 << number - 1 for number in signal.valid_signals())
    names = ("SigBlk:", "SigIgn:")
    return {line[0]: int(line[1], 16) & valid for line in lines if line[0] in names}


def test_command_starts_with_no_ignored_or_blocked_signal(daemon):
    status = daemon.client.run(["cat", "/proc/self/status"]).stdout.decode()
    assert parse_signal_masks(status) == {"SigBlk:": 0, "SigIgn:": 0}


def test_agent_starts_with_no_ignored_or_blocked_signal(daemon):
    job = finished(daemon, daemon.work, "cat /proc/self/status")
    status = daemon.client.output(job.id).decode()
    assert parse_signal_masks(status) == {"SigBlk:": 0, "SigIgn:": 0}


def test_command_leads_its_own_session_and_has_only_standard_descriptors(daemon):
    script = "echo $$; cut -d' ' -f6 /proc/$$/stat; ls /proc/$$/fd"
    pid, session_id, *descriptors = daemon.client.run(["sh", "-c", script]).stdout.split()
    assert pid == session_id
    assert descriptors == [b"0", b"1", b"2"]


def test_script_without_shebang_takes_precedence_over_later_program_on_path(daemon, tmp_path):
    script = tmp_path / "true"
    script.write_text("echo script")
    script.chmod(0o700)
    env = {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    assert daemon.client.run(["true"], env=env).stdout == b"script\n"

import pytest

from tests.support.sandbox import Sandbox
from tests.support.waiting import alive, pid_in

STUBBORN = (
    "setsid sleep 99 & echo $! > {0}/a; (env -i setsid sleep 99 & echo $! > {0}/b); "
    "trap '' HUP TERM; sleep 99 & echo $! > {0}/c; wait"
)


@pytest.fixture(scope="module")
def box():
    with Sandbox() as sandbox:
        yield sandbox.start('[jobs]\nkill_grace = "200ms"\nmax_output = "1MiB"\nmax_input = "1MiB"')


@pytest.mark.parametrize("ending", ["cancelled", "timed_out"])
def test_the_whole_tree_ends_and_nothing_else(box, tmp_path, ending):
    neighbour = box.submit(f"echo $$ > {tmp_path}/neighbour; sleep 99")
    job = box.submit(STUBBORN.format(tmp_path), timeout=1.5 if ending == "timed_out" else 0)
    pids = [pid_in(tmp_path / name) for name in "abc"]
    if ending == "cancelled":
        box.client.cancel(job)
    assert box.wait(job).state == ending
    assert not any(map(alive, pids))
    assert alive(pid_in(tmp_path / "neighbour"))
    box.client.cancel(neighbour)


def test_a_stopped_job_can_be_cancelled(box, tmp_path):
    job = box.submit(f"echo $$ > {tmp_path}/pid; kill -STOP $$")
    pid = pid_in(tmp_path / "pid")
    assert (box.client.cancel(job).state, alive(pid)) == ("cancelled", False)


def test_output_that_trails_the_command_is_kept(box):
    assert box.wavectl("run", "-c", "(sleep 0.2; echo late) & echo early").stdout == "early\nlate\n"


def test_a_straggler_that_holds_the_output_is_ended_and_the_job_still_succeeds(box):
    assert not alive(int(box.wavectl("run", "-c", "sleep 99 & echo $!", check=0).stdout))


def test_only_processes_that_hold_output_are_ended_after_exit(box):
    script = (
        "nohup sleep 99 >/dev/null 2>&1 & echo $!; "
        "sh -c 'sleep 99 >/dev/null 2>&1 & echo $!; wait' & "
        "trap '' TERM; sleep 99 >/dev/null & echo $! >&2"
    )
    result = box.wavectl("run", "-c", script, check=0)
    assert [alive(int(pid)) for pid in result.stdout.split()] == [True, True]
    assert not alive(int(result.stderr))


def test_a_detached_process_lives_on_even_through_a_later_cancel(box):
    server = int(box.wavectl("run", "-c", "nohup sleep 99 >/dev/null 2>&1 & echo $!").stdout)
    assert box.wait(box.submit("sleep 99", timeout=0.05)).state == "timed_out"
    assert alive(server)


def test_reaching_the_output_limit_fails_the_job_with_that_reason(box):
    result = box.wavectl("run", "--", "yes", check=125)
    assert len(result.stdout) == 1024**2
    assert "its output passed the limit of 1 MiB" in result.stderr
    box.wavectl("run", "--", "head", "-c", 1024**2, "/dev/zero", check=0)


def test_input_past_the_limit_is_never_passed_off_as_complete(box):
    result = box.wavectl("run", "--", "wc", "-c", input=b"x" * 3_000_000, check=125)
    assert (result.stdout, "its input passed the limit" in result.stderr) == ("", True)
    assert box.wavectl("run", "--", "head", "-c1", input=b"x" * 3_000_000, check=0).stdout == "x"
    refused = box.wavectl("submit", "--stdin", "-", "--", "cat", input=b"x" * 3_000_000, check=1)
    assert "may hold 1 MiB" in refused.stderr

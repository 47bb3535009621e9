import hashlib
import os
import random
import signal
import subprocess

import pytest

from tests.support.waiting import PATIENCE, alive, pid_in, until
from waved.jobs.inputs import AHEAD_BYTES


def test_streams_stay_apart_and_the_exit_code_is_the_jobs(shared):
    result = shared.wavectl("run", "-c", "echo out; echo err >&2; exit 7")
    assert (result.stdout, result.stderr, result.returncode) == ("out\n", "err\n", 7)


def test_output_comes_back_byte_for_byte(shared):
    content = (b"x" * 300 + b"\n") * 5000 + random.Random(1).randbytes(3_000_000)
    (shared.work / "blob").write_bytes(content)
    result = shared.wavectl("run", "-c", "cat blob; cat blob >&2", text=False)
    assert result.stdout == content == result.stderr
    job = shared.json("list", "--json")[-1]["id"]
    assert shared.wavectl("logs", job, text=False).stdout == content
    assert shared.client.output(job, "stderr") == content


def test_output_to_a_file_is_appended_exactly(shared):
    with open(shared.work / "log", "ab") as log:
        for _ in range(2):
            shared.wavectl("run", "--", "seq", "100000", stdout=log, check=0)
    assert (shared.work / "log").read_text() == "".join(f"{n + 1}\n" for n in range(100000)) * 2


def test_reopening_stdout_truncates_nothing(shared):
    assert shared.wavectl("run", "-c", "echo a; echo b >/dev/stdout").stdout == "a\nb\n"


def test_output_arrives_while_the_job_runs(shared):
    client = shared.start_wavectl("run", "-c", "echo early; read line", stdin=subprocess.PIPE)
    assert client.stdout.readline() == b"early\n"
    client.communicate(b"go\n", PATIENCE)
    assert client.returncode == 0


def test_arguments_folder_and_variables_arrive_as_they_are(shared):
    odd = os.fsdecode(b'don\'t\n$(x) "y" !z \xff\x1b[31m')
    (shared.work / odd).mkdir()
    script = 'printf "%s|" "$@" "$ODD" "${PWD##*/}"'
    result = shared.wavectl(
        *("run", "--cwd", odd, "--", "sh", "-c", script, "-", odd, "", "--", "--label"),
        env={"ODD": odd},
        text=False,
    )
    assert os.fsdecode(result.stdout) == f"{odd}||--|--label|{odd}|{odd}|"
    job = shared.json("list", "--json")[-1]
    assert job["argv"][4] == odd
    for command in (["list"], ["show", job["id"]]):
        assert "\x1b" not in shared.wavectl(*command, check=0).stdout


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        (["-c", "kill -USR1 $$"], 128 + signal.SIGUSR1, ""),
        (["--timeout", "50ms", "--", "sleep", "99"], 124, "timed out: it ran for more than 50ms"),
        (["--", "no-such-program"], 127, "no-such-program: program not found"),
        (["--", "/etc/passwd"], 126, "Permission denied"),
        (["--cwd", "/no/such", "--", "true"], 126, "cannot enter /no/such"),
        (["--after", "999999", "--", "true"], 125, "there is no job 999999"),
        (["--on", "nowhere", "--", "true"], 125, "there is no terminal 'nowhere'"),
        (["--on", "traash", "--", "true"], 125, "terminal traash: cannot connect"),
        (["--size", "0", "--", "true"], 125, "size: must be at least 1"),
        (["--session", "dev", "--", "true"], 125, "`local`, which has no sessions"),
        (["--tty", "--", "true"], 125, "needs a pane"),
        (["--timeout", "soon", "--", "true"], 125, "not a duration"),
        (["--stdin", "absent", "--", "true"], 125, "absent: No such file"),
        ([], 125, "give either a program"),
    ],
)
def test_exit_codes(shared, arguments, code, message):
    result = shared.wavectl("run", *arguments, check=code)
    assert message in result.stderr
    assert bool(message) == bool(result.stderr)


def test_a_script_without_an_interpreter_line_runs_as_in_a_shell(shared):
    (shared.work / "plain").write_text('echo "$1"')
    (shared.work / "plain").chmod(0o700)
    assert shared.wavectl("run", "--", "./plain", "a b").stdout == "a b\n"


def test_the_job_has_the_callers_umask_and_default_signals(shared):
    script = "umask; grep -E 'Sig(Ign|Blk)' /proc/self/status; ls /proc/self/fd | wc -l"
    umask, _, blocked, _, ignored, open_files = shared.wavectl(
        "run", "-c", script, umask=0o027
    ).stdout.split()
    # Signals 32 and 33 are the C library's own.
    assert (umask, int(blocked, 16), int(ignored, 16) % 2**31, open_files) == ("0027", 0, 0, "4")


def test_piped_input_reaches_the_job_whole(shared):
    content = random.Random(2).randbytes(20_000_000)
    for command in (["run"], ["run", "--delay", "0.2"]):
        result = shared.wavectl(*command, "--", "sha256sum", input=content)
        assert result.stdout.split()[0] == hashlib.sha256(content).hexdigest()


def test_input_is_read_only_a_little_ahead_of_the_job(waved):
    script = "until [ -e go ]; do sleep 0.01; done; head -c 100000000 | wc -c"
    with open("/dev/zero", "rb") as endless:
        client = waved.start_wavectl("run", "-c", script, stdin=endless)
    stored = waved.state / "jobs" / "0" / "1.stdin"
    until(lambda: stored.exists() and stored.stat().st_size >= AHEAD_BYTES)
    waved.restart()
    (waved.work / "go").touch()
    assert client.communicate(timeout=PATIENCE) == (b"100000000\n", b"")
    assert stored.stat().st_size < 100_000_000 + AHEAD_BYTES + 5_000_000


def test_an_open_pipe_does_not_hold_a_job_that_ignores_it(shared):
    assert shared.start_wavectl("run", "--", "true", stdin=subprocess.PIPE).wait(PATIENCE) == 0


def test_a_job_without_input_sees_its_end_at_once(shared):
    assert shared.wavectl("run", "-c", "cat >/dev/null; echo ok").stdout == "ok\n"


def test_submitted_input_is_a_copy_that_every_attempt_gets(shared):
    (shared.work / "in").write_text("first")
    job = shared.json("submit", "--stdin", "in", "--delay", "0.1", "--", "cat")
    (shared.work / "in").write_text("changed")
    piped = shared.json("submit", "--stdin", "-", "--", "cat", input="piped")
    shared.wavectl("wait", job, piped, check=0)
    again = shared.json("retry", job)
    outputs = [shared.wavectl("logs", "-f", each).stdout for each in (job, piped, again)]
    assert outputs == ["first", "piped", "first"]


def start_sleeper(shared, tmp_path, **popen):
    script = f"trap 'echo bye; exit 1' TERM; echo $$ > {tmp_path}/pid; sleep 99 & wait"
    client = shared.start_wavectl("run", "--label", tmp_path.name, "-c", script, **popen)
    return client, pid_in(tmp_path / "pid")


def test_ctrl_c_cancels_a_foreground_job(shared, tmp_path):
    client, pid = start_sleeper(shared, tmp_path)
    client.send_signal(signal.SIGINT)
    assert (client.stdout.read(), client.wait()) == (b"bye\n", 130)
    assert not alive(pid)
    assert shared.json("list", "--json", "--label", tmp_path.name)[0]["state"] == "cancelled"


@pytest.mark.parametrize("number", [signal.SIGHUP, signal.SIGKILL])
def test_a_client_that_goes_away_leaves_its_job_running(shared, tmp_path, number):
    client, pid = start_sleeper(shared, tmp_path, stdin=subprocess.PIPE)
    client.send_signal(number)
    client.wait()
    (job,) = shared.json("list", "--json", "--label", tmp_path.name)
    assert (job["state"], alive(pid)) == ("running", True)
    shared.client.cancel(job["id"])


def test_ctrl_c_only_detaches_from_logs(shared):
    job = shared.submit("echo started; sleep 99")
    client = shared.start_wavectl("logs", "-f", job)
    assert client.stdout.readline() == b"started\n"
    client.send_signal(signal.SIGINT)
    assert (client.wait(PATIENCE), client.stderr.read()) == (130, b"")
    assert shared.client.show(job).state == "running"
    shared.client.cancel(job)


def test_a_closed_pipe_ends_the_job_as_it_would_in_a_shell(shared):
    client = shared.start_wavectl("run", "-c", "while echo y; do sleep 0.01; done")
    client.stdout.readline()
    client.stdout.close()
    assert (client.wait(PATIENCE), client.stderr.read()) == (141, b"")
    until(lambda: shared.client.status().jobs["running"] == 0)


@pytest.mark.parametrize("closed", ["<&-", ">&-", "2>&-", "<&- >&- 2>&-"])
def test_a_closed_stream_is_not_mistaken_for_the_daemons_socket(shared, closed):
    since = shared.client.status().seq
    request = '{"op":"publish","events":[{"name":"output"}]}'
    job = 'cat; echo "$R"; echo "$R" >&2; exit 7'
    script = f"wavectl run --stdin - -c '{job}' {closed}"
    client = shared.spawn(["sh", "-c", script], {"R": request})
    assert client.wait(PATIENCE) == 7
    assert shared.events("custom", since=since) == []


def test_a_character_that_the_locale_lacks_is_spelled_out(shared):
    job = shared.submit(": 5€")
    listed = shared.wavectl("list", job, env={"PYTHONIOENCODING": "latin-1"}, check=0)
    assert r"5\u20ac" in listed.stdout


def test_input_from_a_device_is_passed_on(shared):
    with open("/dev/zero", "rb") as zeros:
        assert shared.wavectl("run", "--", "head", "-c", "3", stdin=zeros).stdout == "\0\0\0"


def test_an_input_file_behind_a_link_is_the_one_that_cat_would_read(shared):
    (shared.work / "real" / "inner").mkdir(parents=True)
    (shared.work / "link").symlink_to("real/inner")
    (shared.work / "real" / "input").write_text("meant")
    (shared.work / "input").write_text("another")
    assert shared.wavectl("run", "--stdin", "link/../input", "--", "cat").stdout == "meant"


@pytest.mark.parametrize("option", ["--cwd", "--key", "--stdin"])
def test_an_empty_option_is_refused(shared, option):
    refusal = shared.wavectl("run", option, "", "--", "true", check=125).stderr
    assert f"{option}: it is empty" in refusal


def test_output_that_cannot_be_written_is_said_to_be_kept(shared):
    with open("/dev/full", "wb") as full:
        complaint = shared.wavectl("run", "--", "echo", "kept", stdout=full, check=125).stderr
    job = shared.wait(shared.json("list", "--json")[-1]["id"]).id
    assert "No space left" in complaint
    assert f"`wavectl logs {job}`" in complaint
    assert shared.client.output(job) == b"kept\n"

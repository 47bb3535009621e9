import json
import os
import pty
import subprocess
import sys
from contextlib import suppress

import pytest

from tests.support.programs import needs
from waved.cli.main import command_names


def states(box, *selection):
    return [job["state"] for job in box.json("list", "--json", *selection)]


def test_wait_succeeds_only_if_all_did(shared):
    good, bad = shared.submit("true", label="w"), shared.submit("exit 3", label="w")
    assert json.loads(shared.wavectl("wait", "--json", good, check=0).stdout)["id"] == good
    shared.wavectl("wait", good, bad, check=1)
    shared.wavectl("wait", "--label", "w", check=1)
    assert "no job matches" in shared.wavectl("wait", "--label", "typo", check=1).stderr


def test_wait_can_give_up(shared):
    job = shared.submit("true", delay=99)
    shared.wavectl("wait", "--timeout", "10ms", job, check=124)
    shared.client.cancel(job)


def test_cancelling_a_selection_starts_none_of_it(shared):
    shared.wavectl("slots", "1", "--queue", "c", check=0)
    jobs = [shared.submit("sleep 99", queue="c") for _ in range(4)]
    shared.running(jobs[0])
    shared.wavectl("cancel", check=1)
    shared.wavectl("cancel", "--queue", "c", check=0)
    assert states(shared, "--queue", "c") == ["cancelled"] * 4
    assert [shared.client.show(job).attempt for job in jobs] == [1, 0, 0, 0]


def test_retry_rebuilds_a_chain_with_the_new_callers_environment(shared):
    first = shared.submit('test "$READY"', label="r")
    shared.wait(shared.submit("true", label="r", after=[first]))
    assert "retry that first" in shared.wavectl("retry", first + 1, check=1).stderr
    new = shared.wavectl("retry", "--label", "r", env={"READY": "1"}, check=0).stdout.split()
    shared.wavectl("wait", *new, check=0)
    assert states(shared, "--label", "r") == ["failed", "skipped", "succeeded", "succeeded"]
    assert shared.wavectl("retry", "--label", "r", check=0).stdout == ""


def test_clean_removes_records_and_files_and_numbers_are_not_reused(waved):
    done = waved.wait(waved.submit("echo text")).id
    waiting = waved.submit("true", after=[done], delay=99)
    assert f"job {waiting} still needs it" in waved.wavectl("clean", done, check=1).stderr
    waved.client.cancel(waiting)
    assert waved.wavectl("clean", check=0).stdout == "removed 2 jobs\n"
    assert not list((waved.state / "jobs").glob("*/*"))
    assert "has been removed" in waved.wavectl("logs", done, check=1).stderr
    waved.restart()
    assert waved.submit("true") == waiting + 1


def test_the_default_list_is_short_and_says_so(waved):
    waved.wavectl("pause", check=0)
    for _ in range(105):
        waved.submit("true")
    short = waved.wavectl("list")
    assert (len(short.stdout.splitlines()), "--all" in short.stderr) == (100, True)
    assert short.stdout.splitlines()[-1].split("\t")[:2] == ["105", "queued"]
    assert "queue default is paused" in short.stdout
    assert len(states(waved, "--all")) == len(states(waved, "--state", "queued")) == 105


def test_a_terminal_gets_a_table_in_which_text_stays_text(shared):
    job = shared.wait(shared.submit(": '[bold]x[/bold] \x1b]0;evil\x07'")).id
    controller, terminal = pty.openpty()
    shared.start_wavectl("list", job, stdout=terminal, env={"COLUMNS": "200", "TERM": "xterm"})
    os.close(terminal)
    shown = b""
    with suppress(OSError):
        while True:
            shown += os.read(controller, 4096)
    os.close(controller)
    assert b"STATE" in shown
    assert rb"[bold]x[/bold] \x1b]0;evil\x07" in shown


def test_help_lists_every_command(sandbox):
    overview = sandbox.wavectl("--help", check=0).stdout
    assert [name for name in command_names() if f"\n    {name}" not in overview] == []
    assert "invalid choice" in sandbox.wavectl("rnu", check=2).stderr


@pytest.mark.parametrize(
    ("shell", "script", "expected"),
    [
        (
            "bash",
            'eval "$(wavectl completion bash)"; COMP_WORDS=(wavectl run --time); COMP_CWORD=2; '
            '_shtab_wavectl; echo "${COMPREPLY[@]}"',
            "--timeout",
        ),
        ("fish", "wavectl completion fish | source; complete -C 'wavectl sub'", "submit"),
        ("zsh", "wavectl completion zsh > _w && zsh -n _w && head -1 _w", "#compdef wavectl"),
    ],
)
def test_completion(sandbox, shell, script, expected):
    process = sandbox.spawn([needs(shell), "-c", script], stdout=subprocess.PIPE)
    assert process.stdout.read().decode().startswith(expected)


@pytest.mark.parametrize("command", ["run -- true", "submit -- true", "list", "status"])
def test_common_commands_load_nothing_heavy(shared, command):
    process = shared.spawn(
        [sys.executable, "-X", "importtime", "-m", "waved.cli", *command.split()],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
    )
    loaded = {line.split()[-1] for line in process.stderr.read().decode().splitlines()}
    assert "argparse" in loaded
    assert not loaded & {"msgspec", "asyncio", "rich", "structlog", "sqlite3", "typing", "shutil"}


def test_a_wrong_number_is_refused_before_the_others_are_acted_on(shared):
    waiting, ended = shared.submit("true", delay=999), shared.wait(shared.submit("false")).id
    assert "no job 99999" in shared.wavectl("wait", waiting, 99999, check=1).stderr
    assert "no job 99999" in shared.wavectl("retry", ended, 99999, check=1).stderr
    assert shared.client.show(ended).retried_as is None
    shared.client.cancel(waiting)


@pytest.mark.parametrize(
    ("data", "cause"),
    [("[" * 20_000 + "]" * 20_000, "nested too deeply"), (os.fsdecode(b'"\xff"'), "not UTF-8")],
    ids=["deep", "bytes"],
)
def test_data_that_cannot_be_published_is_refused_with_the_cause(shared, data, cause):
    assert cause in shared.wavectl("publish", "name", data, check=1).stderr

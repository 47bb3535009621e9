"""Jobs in traa.sh panes, through the real daemon and `wavectl`."""

import json

import pytest

from tests.support.traash.mux import WRITE_PASSWORD, PrivateMux
from tests.support.waiting import alive, pid_in, until
from tests.terminals.contract.shells import PROMPT, SHELLS, shell_environment


@pytest.fixture
def mux(sandbox, shell):
    """On the default socket, so that the daemon needs no configuration. Not started yet."""
    sandbox.env["XDG_DATA_HOME"] = str(sandbox.home / ".local/share")
    env = sandbox.env | shell_environment(sandbox.home, shell) | {"PATH": sandbox.env["PATH"]}
    server = PrivateMux(env | {"XDG_CONFIG_HOME": str(sandbox.home / ".config")})
    yield server
    server.close()


def stored(sandbox, kind, **fields):
    return [event for event in sandbox.events(kind) if fields.items() <= event.items()]


def test_from_a_typed_command_to_a_job_that_outlives_the_daemon(sandbox, mux):
    mux.start().user().see(PROMPT.strip())
    sandbox.start()
    until(lambda: stored(sandbox, "terminal_connected"))
    mux.user().type("cd /usr; false\r")
    until(lambda: stored(sandbox, "cwd_changed", session="default", pane_id=1, cwd="/usr"))
    assert stored(sandbox, "command_finished", terminal="traash", exit_code=1)

    result = sandbox.wavectl("run", "-c", "echo o''ut; echo err >&2; exit 3", check=3)
    assert (result.stdout, result.stderr) == ("out\n", "err\n")
    assert sandbox.client.show(1).pane == "traash:waved-1:1"
    pane = mux.user("waved-1")
    pane.see("\nout")
    until(lambda: stored(sandbox, "command_finished", session="waved-1", job=1, exit_code=3))

    job = sandbox.submit("echo $$ > pid; sleep 300")
    pid = pid_in(sandbox.work / "pid")
    pane.type("\x03")
    assert sandbox.wait(job).state == "cancelled"
    assert not alive(pid)

    job = sandbox.submit("echo $$ >> runs; until [ -e go ]; do echo .; sleep 0.02; done; echo o''k")
    pid_in(sandbox.work / "runs")
    sandbox.kill()
    (sandbox.work / "go").touch()
    pane.see("\nok")
    sandbox.start()
    assert sandbox.wait(job).state == "succeeded"
    assert sandbox.wavectl("logs", str(job)).stdout.endswith(".\nok\n")
    assert len((sandbox.work / "runs").read_text().split()) == 1
    until(lambda: stored(sandbox, "command_finished", job=job))
    assert len(stored(sandbox, "command_finished", job=job)) == 1
    assert mux.sessions() == ("waved-1", "default")
    assert not stored(sandbox, "gap")


@pytest.mark.parametrize("shell", SHELLS)
def test_a_runner_starts_under_a_slow_shell_and_leaves_no_history(sandbox, mux, shell):
    rc = {"bash": ".bashrc", "zsh": ".zshrc", "fish": ".config/fish/config.fish"}[shell]
    history = "HISTFILE=~/typed; SAVEHIST=9; HISTSIZE=9\n" if shell != "fish" else ""
    with (sandbox.home / rc).open("a") as file:
        file.write(f"{history}sleep 0.5\n")
    state = sandbox.root / "caf\xe9's \\ $(state) !x"
    mux.start()
    sandbox.start(env={"XDG_STATE_HOME": str(state)})

    assert sandbox.wait(sandbox.submit("true")).pane == "traash:waved-1:1"
    files = [path for path in sandbox.home.rglob("*") if path.is_file()]
    assert not [path for path in files if b"/bin/sh -c" in path.read_bytes()]


def test_a_session_that_only_has_a_runners_name_is_left_alone(sandbox, mux):
    mux.start().create("waved-1")
    mux.user("waved-1").see(PROMPT.strip())
    sandbox.start()

    assert sandbox.wait(sandbox.submit("true")).pane == "traash:waved-2:1"
    assert mux.user("waved-1").screen().strip() == PROMPT.strip()


def test_a_named_session_gets_one_window_for_its_jobs(sandbox, mux):
    user = mux.start().user()
    user.type("seq 300; echo do''ne\r")
    user.see("done")
    sandbox.start()

    panes = [sandbox.wait(sandbox.submit("true", session="default")).pane for _ in range(2)]
    assert panes == ["traash:default:2"] * 2
    assert "no session 'nope'" in sandbox.wavectl("run", "--session", "nope", "true").stderr
    user.act("goto-window", 1)
    assert user.screen().strip().endswith(f"done\n{PROMPT.strip()}")


def test_jobs_go_headless_when_the_server_has_died(sandbox, mux):
    mux.start()
    sandbox.start()
    job = sandbox.submit("echo $$ > pid; sleep 300")
    pid = pid_in(sandbox.work / "pid")
    mux.kill()

    assert sandbox.wait(job).state in ("cancelled", "lost")
    until(lambda: not alive(pid))
    until(lambda: stored(sandbox, "terminal_disconnected"))
    assert sandbox.wait(sandbox.submit("true")).terminal == "local"


def test_a_caller_in_an_encrypted_session_gets_no_pane(sandbox, mux):
    mux.start(encrypted="vault")
    sandbox.start()
    user = mux.user("vault", WRITE_PASSWORD)
    user.type("wavectl run -- true; env -u TRAASH_SHELL_INTEGRATION wavectl run -- true\r")
    user.type("echo do''ne\r")
    user.see("done")

    assert [sandbox.wait(job).terminal for job in (1, 2)] == ["local", "local"]
    assert sandbox.wait(sandbox.submit("true")).terminal == "traash"


def test_this_is_the_callers_own_pane(sandbox, mux):
    user = mux.start().user()
    user.act("split-v")
    sandbox.start()
    user.type("wavectl pane read this --json > ~/this; echo do''ne\r", pane=2)
    user.see("done", pane=2)

    assert json.loads((sandbox.home / "this").read_text())["address"] == "traash:default:2"


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_after_1000_jobs_and_300_restarts_a_new_pane_still_has_its_hook(sandbox, mux):
    user = mux.start().user()
    sandbox.start()
    for turn in range(300):
        jobs = [sandbox.submit("true") for _ in range(4 if turn < 100 else 3)]
        assert {sandbox.wait(job).terminal for job in jobs} == {"traash"}
        sandbox.restart()

    assert len(sandbox.json("list", "--json", "--state", "succeeded", "--all")) == 1000
    user.act("new-window")
    user.type("cd /usr; false\r", pane=2)
    until(lambda: stored(sandbox, "command_finished", session="default", pane_id=2, exit_code=1))
    # waved needs no hook, but traa.sh's own clients do.
    assert user.hears_event("true\r", pane=2)
    assert not stored(sandbox, "gap", reason="waved was not connected to traa.sh")

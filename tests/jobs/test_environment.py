import json

from tests.support.waiting import until


def variables(box, *options, env):
    output = box.wavectl("run", *options, "--", "env", "-0", env=env, check=0).stdout
    return dict(pair.split("=", 1) for pair in output.split("\0") if pair)


def test_a_job_has_its_callers_variables_and_none_of_the_daemons(sandbox):
    sandbox.start(env={"DAEMONS_OWN": "1"})
    seen = variables(sandbox, "--env", "BAR=a=b", env={"FOO": "1"})
    assert (seen["FOO"], seen["BAR"], seen["WAVED_JOB"]) == ("1", "a=b", "1")
    assert "DAEMONS_OWN" not in seen
    assert "FOO" not in variables(sandbox, env={})
    with sandbox.connect() as raw:
        job = raw.ask(op="submit", argv=["env"])["result"]["id"]
    names = {
        line.split(b"=")[0].decode() for line in sandbox.client.output(sandbox.wait(job).id).split()
    }
    assert {name for name in names if "WAVED" not in name} == {
        *("PATH", "LANG", "HOME", "USER", "LOGNAME", "SHELL", "PWD")
    }


def test_the_callers_pane_agent_and_token_are_dropped_unless_set_on_purpose(shared):
    identity = dict.fromkeys(["CLAUDECODE", "TMUX_PANE", "WAVETERM_BLOCKID", "WAVETERM_JWT"], "x")
    assert not variables(shared, "--on", "local", env=identity).keys() & identity.keys()
    assert variables(shared, "--env", "TMUX_PANE=%1", env={})["TMUX_PANE"] == "%1"


def test_a_reused_environment_stays_for_its_new_job_and_a_stop_leaves_no_other(sandbox):
    sandbox.start().client.run(["true"], env={"A": "reused"})
    later = sandbox.client.submit(["/usr/bin/printenv", "A"], env={"A": "reused"}, delay=0.3)
    sandbox.wait(later.id)
    assert sandbox.client.output(later.id) == b"reused\n"
    sandbox.stop()
    assert not list((sandbox.state / "environments").iterdir())


def list_files_containing(sandbox, secret):
    files = (path for path in sandbox.root.rglob("*") if path.is_file())
    return [path for path in files if secret in path.read_bytes()]


def wait_for_environment_removal(sandbox):
    until(lambda: not list((sandbox.state / "environments").iterdir()))


def test_inherited_secret_is_in_one_file_until_job_has_ended(shared):
    job = shared.json("submit", "--delay", "99", "true", env={"A": "hunter2"})
    (path,) = list_files_containing(shared, b"hunter2")
    assert path.parent.name == "environments"
    record = shared.client.cancel(job)
    for program in ("true", "/no/such/program"):
        shared.client.run([program], env=shared.env | {"A": "hunter2"})
    wait_for_environment_removal(shared)
    assert list_files_containing(shared, b"hunter2") == []
    assert "hunter2" not in repr(record) + json.dumps(shared.events())


def test_explicit_secret_is_in_one_private_file_until_job_is_removed(shared):
    record = shared.wait(shared.json("submit", "--env", "B=swordfish", "true"))
    wait_for_environment_removal(shared)
    (path,) = list_files_containing(shared, b"swordfish")
    assert (path.name, path.stat().st_mode & 0o777) == (f"{record.id}.env", 0o600)
    assert "swordfish" not in repr(record) + json.dumps(shared.events())
    shared.wavectl("clean", record.id, check=0)
    assert list_files_containing(shared, b"swordfish") == []

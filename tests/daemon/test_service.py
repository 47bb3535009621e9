import configparser
import json
import os
import pty
import select
import signal
import socket
import subprocess
from pathlib import Path

import psutil
import pytest

from tests.support.programs import needs
from tests.support.waiting import PATIENCE, until

UNITS = Path(__file__).parents[2] / "systemd"


def install(sandbox, **env):
    sandbox.wavectl("service", "install", "--no-start", env=env, check=0)
    return sandbox.root / "config" / "systemd" / "user"


def test_the_unit_spares_jobs_and_the_keeper_and_passes_no_sandbox_on(sandbox):
    for folder in (UNITS, install(sandbox)):
        unit = configparser.RawConfigParser(strict=False)
        unit.optionxform = str
        unit.read(folder / "waved.service")
        service = dict(unit["Service"])
        wanted = {"KillMode": "process", "OOMPolicy": "continue", "Type": "notify"}
        assert wanted.items() <= service.items()
        assert service.keys() - {"Environment"} == {
            *wanted,
            *("ExecStart", "ExecReload", "WatchdogSec"),
            *("Restart", "RestartSec", "RestartPreventExitStatus"),
        }


def test_installed_units_verify_whatever_the_paths_hold(sandbox):
    needs("systemd-analyze")
    folder = install(sandbox, XDG_STATE_HOME='/tmp/50% "odd" $dir', WAVED_SOCKET="/tmp/a b%.sock")
    verify = sandbox.spawn(
        ["systemd-analyze", "--user", "verify", *folder.iterdir()], stdout=-1, stderr=-2
    )
    assert (verify.stdout.read(), verify.wait()) == (b"", 0)
    assert "ListenStream=/tmp/a b%%.sock\n" in (folder / "waved.socket").read_text()


@pytest.fixture
def systemctl(sandbox):
    """A double that only notes its arguments."""
    program = sandbox.root / "bin" / "systemctl"
    program.parent.mkdir()
    program.write_text(f'#!/bin/sh\necho "$*" >> {sandbox.root}/calls\n[ "$2" != is-active ]\n')
    program.chmod(0o700)
    sandbox.env["PATH"] = f"{program.parent}:{sandbox.env['PATH']}"
    return sandbox.root / "calls"


def test_install_takes_over_from_a_running_daemon_and_uninstall_undoes_it(sandbox, systemctl):
    sandbox.start()
    sandbox.wavectl("service", "install", check=0)
    assert sandbox.daemon.wait(PATIENCE) == 0
    assert systemctl.read_text().endswith("enable waved.service\n--user restart waved.service\n")
    sandbox.wavectl("run", "--", "true", env={"WAVED_AUTOSTART": "1"}, check=0)
    assert systemctl.read_text().endswith("--user start waved.socket waved.service\n")
    sandbox.wavectl("service", "uninstall", check=0)
    assert not list((sandbox.root / "config" / "systemd" / "user").iterdir())


def test_socket_activation(sandbox):
    needs("systemd-socket-activate")
    passed = [f"--setenv={name}" for name in sandbox.env]
    activator = sandbox.spawn(
        ["systemd-socket-activate", "-l", sandbox.socket, *passed, sandbox.bin / "waved"],
        stderr=subprocess.PIPE,
    )
    assert b"Listening on" in activator.stderr.readline()
    assert sandbox.wavectl("run", "-c", "echo ${LISTEN_FDS-none}", check=0).stdout == "none\n"
    assert sandbox.client.status().pid == activator.pid
    sandbox.wavectl("shutdown", check=0)
    assert os.path.exists(sandbox.socket)


def test_readiness_watchdog_reload_and_stopping_are_announced(sandbox):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(str(sandbox.root / "notify"))
        manager.settimeout(PATIENCE)

        def next_state():
            return next(state for state in iter(lambda: manager.recv(99), 0) if b"DOG" not in state)

        sandbox.start(
            env={"NOTIFY_SOCKET": str(sandbox.root / "notify"), "WATCHDOG_USEC": "900000"}
        )
        assert [manager.recv(99) for _ in range(3)] == [b"READY=1", b"WATCHDOG=1", b"WATCHDOG=1"]
        sandbox.daemon.send_signal(signal.SIGHUP)
        assert [next_state(), next_state()] == [b"RELOADING=1", b"READY=1"]
        sandbox.daemon.terminate()
        assert next_state() == b"STOPPING=1"
        assert sandbox.daemon.wait(PATIENCE) == 0


def test_logs_are_json_in_a_file_and_readable_on_a_terminal(waved):
    waved.stop()
    assert [json.loads(line)["event"] for line in waved.log.splitlines()] == ["ready", "stopped"]
    controller, terminal = pty.openpty()
    waved.start(stderr=terminal)
    assert select.select([controller], [], [], PATIENCE)[0]
    line = os.read(controller, 4096)
    os.close(controller), os.close(terminal)
    assert b"ready" in line
    assert b'"event"' not in line


def test_many_first_callers_start_one_daemon_that_has_none_of_their_secrets(sandbox):
    env = {"WAVED_AUTOSTART": "1", "SECRET": "hunter2"}
    callers = [sandbox.start_wavectl("submit", "--", "true", env=env) for _ in range(3)]
    assert sorted(int(caller.stdout.read()) for caller in callers) == [1, 2, 3]
    assert "SECRET" not in psutil.Process(sandbox.client.status().pid).environ()
    assert [caller.wait(PATIENCE) for caller in callers] == [0, 0, 0]
    sandbox.wavectl("shutdown", check=0)
    until(lambda: not sandbox.processes(), "every daemon to end")
    sandbox.wavectl("status", check=1)


@pytest.mark.parametrize("command", [["status"], ["list"], ["wait", "1"], ["doctor"]])
def test_looking_never_starts_the_daemon(sandbox, command):
    result = sandbox.wavectl(*command, env={"WAVED_AUTOSTART": "1"}, check=1)
    assert "not running" in result.stdout + result.stderr
    assert not sandbox.state.exists()


def test_autostart_can_be_turned_off(sandbox):
    assert "not running" in sandbox.wavectl("run", "--", "true", check=125).stderr


def test_a_caller_without_the_runtime_folder_finds_the_same_daemon(shared):
    assert shared.json("status", "--json", env={"XDG_RUNTIME_DIR": ""})["pid"] == shared.daemon.pid


def test_idle_headless_runners_leave_with_the_daemon(waved):
    waved.wait(waved.submit("true"))
    waved.wavectl("shutdown", check=0)
    until(lambda: not waved.processes(), "every process to end")


def test_doctor_says_what_to_do(shared):
    findings = shared.json("doctor", "--json", env={"SHELL": needs("bash")})
    by_subject = {finding["subject"]: finding for finding in findings}
    assert by_subject["socket"]["level"] == "ok"
    assert by_subject["service"]["mend"] == "wavectl service install"
    rc_line = by_subject["shell integration"]["mend"].partition(": ")[2]
    (shared.home / ".bashrc").write_text(rc_line)
    assert "ok       shell integration" in shared.wavectl("doctor", env={"SHELL": "bash"}).stdout

"""Check the configuration, socket, terminals, shell integration and service, and say what to do.

Exits 1 if there is a problem; warnings alone leave it 0. Never starts the daemon.
"""

import argparse
import os
import stat
import subprocess
import sys
from collections.abc import Iterator

from waved import __version__
from waved.cli import units
from waved.cli.options import add_json
from waved.cli.output import finding_lines, print_json
from waved.cli.whereabouts import introduce
from waved.client.connection import Connection
from waved.client.dial import RESPONSE_TIMEOUT_SECONDS, dial
from waved_protocol.errors import WavedError

Finding = dict[str, str | None]


def configure(parser: argparse.ArgumentParser) -> None:
    add_json(parser)


def run(args: argparse.Namespace) -> int:
    findings = [_configuration(), *_daemon(), _shell_integration(), *_service()]
    if args.json:
        print_json(findings)
    else:
        print(*finding_lines(findings), sep="\n")
    return int(any(finding["level"] == "problem" for finding in findings))


def _finding(level: str, subject: str, message: str, mend: str | None = None) -> Finding:
    return {"level": level, "subject": subject, "message": message, "mend": mend}


def _run_check(option: str) -> subprocess.CompletedProcess[str]:
    command = [sys.executable, "-P", "-m", "waved.daemon", option]
    return subprocess.run(command, capture_output=True, text=True, errors="replace")


def _describe_problem(subject: str, error_message: str) -> Finding:
    """A message has its remedy after the semicolon."""
    message, _, hint = error_message.partition("; ")
    return _finding("problem", subject, message, hint or None)


def _configuration() -> Finding:
    check = _run_check("--check")
    if check.returncode:
        problem = check.stderr.strip().removeprefix("waved: ")
        return _finding("problem", "configuration", problem, "correct it, then `wavectl reload`")
    return _finding("ok", "configuration", check.stdout.strip())


def _daemon() -> Iterator[Finding]:
    daemon = Connection()
    try:
        sock = daemon.socket = dial()
        sock.settimeout(RESPONSE_TIMEOUT_SECONDS)
        status = daemon.request("status")
        sock.settimeout(None)
        introduce(daemon)
    except TimeoutError:
        message = f"waved has not answered within {RESPONSE_TIMEOUT_SECONDS:g} seconds"
        yield _finding("problem", "daemon", message, "stop it with `wavectl shutdown`")
        return
    except WavedError as error:
        yield _describe_problem("socket", error.message)
        if (check := _run_check("--check-database")).returncode:
            yield _describe_problem("storage", check.stderr.strip().removeprefix("waved: "))
        return
    path = status["socket"]
    if not os.path.exists(path):
        yield _finding("warning", "socket", f"{path} was removed, and is not bound again yet")
    elif stat.S_IMODE(os.stat(path).st_mode) & 0o077:
        yield _finding("warning", "socket", f"others may open {path}", f"chmod 600 {path}")
    else:
        yield _finding("ok", "socket", f"waved {status['version']} answers on {path}")
    if status["version"] != __version__:
        message = f"it is version {status['version']}, and wavectl is {__version__}"
        yield _finding("warning", "daemon", message, "`wavectl shutdown`; jobs go on")
    findings = daemon.request("diagnose")["findings"]
    for notice in status["notices"]:
        if not any(notice.startswith(finding["message"]) for finding in findings):
            yield _finding("warning", "daemon", notice)
    yield from findings


def _shell_integration() -> Finding:
    shell = os.path.basename(os.environ.get("SHELL", ""))
    config_home = os.environ.get("XDG_CONFIG_HOME") or "~/.config"
    hooks = {
        "bash": ("~/.bashrc", 'eval "$(wavectl shell-init bash)"'),
        "zsh": (f"{os.environ.get('ZDOTDIR') or '~'}/.zshrc", 'eval "$(wavectl shell-init zsh)"'),
        "fish": (f"{config_home}/fish/config.fish", "wavectl shell-init fish | source"),
    }
    subject = "shell integration"
    if shell not in hooks:
        message = f"there is none for {shell or 'an unset $SHELL'}; jobs work without it"
        return _finding("warning", subject, message, "use bash, zsh or fish for command events")
    rc_file, line = hooks[shell]
    # Asking the shell itself finds the snippet however it is loaded.
    probe = "functions -n" if shell == "fish" else "typeset -f"
    try:
        functions = subprocess.run(
            [os.environ["SHELL"], "-ic", probe],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            start_new_session=True,
            timeout=10,
        ).stdout
    except (OSError, subprocess.TimeoutExpired) as error:
        return _finding("warning", subject, f"cannot ask {shell}: {error}")
    if b"__waved_" in functions:
        return _finding("ok", subject, f"{shell} reports commands, exit codes and folders")
    message = f"{shell} does not load it, so its commands give no exit codes, or no events at all"
    return _finding("warning", subject, message, f"add to {rc_file}: {line}")


def _service() -> Iterator[Finding]:
    paths = {unit: units.installed_path(unit) for unit in units.UNITS}
    install = "wavectl service install"
    if not all(path.exists() for path in paths.values()):
        message = "not installed: the daemon starts on demand, and nothing restarts it"
        yield _finding("warning", "service", message, install)
        return
    if any(path.read_text() != units.render(unit) for unit, path in paths.items()):
        yield _finding("warning", "service", "its units differ from this installation's", install)
    active = units.systemctl("is-active", "waved.socket")
    if active.returncode:
        state = active.stdout.strip() or active.stderr.strip()
        mend = "systemctl --user enable --now waved.service"
        yield _finding("warning", "service", f"installed, but not active: {state}", mend)
    elif not os.path.exists(f"/var/lib/systemd/linger/{os.environ.get('USER', '')}"):
        message = "active, but jobs end when you log out"
        yield _finding("warning", "service", message, "loginctl enable-linger")
    else:
        yield _finding("ok", "service", "active, and it stays after you log out")

"""Install or remove the systemd user service.

`install` writes waved.socket and waved.service, hands over from a daemon that is already running,
and starts the service. Run it again after moving the installation. Running jobs are not disturbed.
"""

import argparse

from waved.cli import units
from waved.cli.commands.shutdown import stop_daemon
from waved.cli.output import warn


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("action", choices=("install", "uninstall"))
    parser.add_argument("--no-start", action="store_true", help="only write the unit files")


def run(args: argparse.Namespace) -> int:
    return _install(start=not args.no_start) if args.action == "install" else _uninstall()


def _install(start: bool) -> int:
    for unit in units.UNITS:
        path = units.installed_path(unit)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(units.render(unit))
        print(f"wrote {path}", flush=True)
    if not start:
        return 0
    reloaded = units.systemctl("daemon-reload")
    if reloaded.returncode:
        warn(
            f"no systemd user manager answered ({reloaded.stderr.strip()})\n"
            "once there is one: systemctl --user enable --now waved.service"
        )
        return 0
    if units.systemctl("is-active", "waved.socket").returncode:
        stop_daemon()
    for step in (("enable", "waved.service"), ("restart", "waved.service")):
        if (result := units.systemctl(*step)).returncode:
            warn(f"{result.stderr.strip()}\nsee `journalctl --user -u waved`")
            return 1
    print("waved runs as a service. To keep jobs running after you log out: loginctl enable-linger")
    return 0


def _uninstall() -> int:
    paths = [path for path in map(units.installed_path, units.UNITS) if path.exists()]
    if not paths:
        warn("the service is not installed")
        return 0
    units.systemctl("disable", "--now", *units.UNITS)
    for path in paths:
        path.unlink()
        print(f"removed {path}")
    units.systemctl("daemon-reload")
    return 0

"""The `waved` command."""

import argparse
import os
import signal
import sqlite3
import sys
from contextlib import suppress
from pathlib import Path

import uvloop

from waved import __version__
from waved.core import descriptors
from waved.core.process_limits import reset_inherited_limits
from waved.core.utf8_mode import ensure_utf8_mode
from waved.daemon.config import Config, ConfigFile
from waved.daemon.daemon import Daemon, feature_types
from waved.daemon.listener import bind_socket, lock_state_dir, reject_pending_clients
from waved.daemon.logs import configure_logging
from waved.daemon.systemd import ServiceManager
from waved.store.database import DATABASE, check_database, close_database, describe_open_error
from waved.terminals.registry import terminal_kinds
from waved_protocol import places
from waved_protocol.errors import WavedError

# From sysexits.h. The unit does not restart on a bad configuration.
EXIT_CODES = {"already_running": os.EX_TEMPFAIL, "config": os.EX_CONFIG}


def main() -> int:
    ensure_utf8_mode()
    parser = argparse.ArgumentParser(
        prog="waved",
        description="Run the daemon in the foreground. `wavectl` talks to it, and starts it too.",
    )
    parser.add_argument("--config", metavar="FILE", help=f"default: {places.config_file()}")
    parser.add_argument("--check", action="store_true", help="check the configuration and exit")
    parser.add_argument("--version", action="version", version=f"waved {__version__}")
    # For `wavectl`: it has started this daemon, or its `doctor` finds none running.
    parser.add_argument("--autostarted", action="store_true", help=argparse.SUPPRESS)
    parser.add_argument("--check-database", action="store_true", help=argparse.SUPPRESS)
    args = parser.parse_args()
    path = Path(args.config or places.config_file()).absolute()
    config_file = ConfigFile(path, bool(args.config), feature_types(), terminal_kinds())
    state_dir, manager = Path(places.state_dir()), ServiceManager()
    try:
        if args.check_database:
            check_database(state_dir / DATABASE)
            return 0
        config = config_file.load()
        if args.check:
            print(f"{path}: ok" if path.exists() else f"{path}: absent, so the defaults apply")
            return 0
        return _run_daemon(state_dir, config_file, config, manager, args.autostarted)
    except WavedError as error:
        failure = error
    except sqlite3.Error as error:
        failure = describe_open_error(state_dir / DATABASE, error)
    except OSError as error:
        failure = WavedError("unavailable", str(error))
    print(f"waved: {failure}", file=sys.stderr)
    # A daemon that still holds the state directory is about to leave it to the next attempt.
    if manager.listener and failure.code != "already_running":
        message = f"cannot start the daemon: {failure}"
        reject_pending_clients(manager.listener, WavedError("unavailable", message))
    return EXIT_CODES.get(failure.code, 1)


def _run_daemon(
    state_dir: Path,
    config_file: ConfigFile,
    config: Config,
    manager: ServiceManager,
    is_autostarted: bool,
) -> int:
    if is_autostarted:
        reset_inherited_limits()
    configure_logging(config.log.level)
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    os.umask(0o077)
    descriptors.raise_limit()
    lock_state_dir(state_dir)
    listener = manager.listener or bind_socket(places.socket_path())
    # Private sockets are named from here, so a long path cannot exceed what a socket allows.
    os.chdir(state_dir)

    async def serve() -> Daemon:
        daemon = Daemon(state_dir, config_file, config, manager, listener, is_autostarted)
        await daemon.run()
        return daemon

    daemon = uvloop.run(serve())
    # After the loop has closed, so that no callback can commit. A full disk keeps the log.
    with suppress(sqlite3.Error):
        close_database(daemon.journal.db)
    return 1 if daemon.state_monitor.error else 0

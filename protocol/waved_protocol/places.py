"""Where the socket, the state and the configuration are. Strings, since pathlib loads slowly."""

import os

SOCKET_RECORD = "socket-path"
LOCK = "daemon.lock"
"""Locked by the daemon of the state folder, whose pid it holds."""


def _xdg(variable: str, default: str) -> str:
    value = os.environ.get(variable, "")
    return value if os.path.isabs(value) else os.path.expanduser(default)


def state_dir() -> str:
    return os.path.join(_xdg("XDG_STATE_HOME", "~/.local/state"), "waved")


def config_home() -> str:
    return _xdg("XDG_CONFIG_HOME", "~/.config")


def config_file() -> str:
    return os.path.join(config_home(), "waved", "config.toml")


def socket_path() -> str:
    """Where a daemon started with this environment listens."""
    if explicit := os.environ.get("WAVED_SOCKET"):
        return os.path.abspath(explicit)
    if runtime := os.environ.get("XDG_RUNTIME_DIR"):
        return os.path.join(runtime, "waved", "waved.sock")
    return os.path.join(state_dir(), "waved.sock")


def get_fallback_socket_path() -> str:
    """Where a daemon listens while it cannot bind its own socket again."""
    return os.path.join(state_dir(), "fallback.sock")


def recorded_socket_path(state: str) -> str | None:
    """Where the daemon of this state folder last listened, for callers such as cron and ssh."""
    try:
        with open(os.path.join(state, SOCKET_RECORD), "rb") as record:
            return os.fsdecode(record.read()) or None
    except OSError:
        return None

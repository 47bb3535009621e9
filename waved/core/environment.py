"""Which of the caller's variables a job gets."""

import functools
import os
import pwd
from collections.abc import Mapping

# A job has these from its own pane, or not at all. Wave's include its token.
_PANE_NAMES = frozenset({"TMUX", "TMUX_PANE", "TRAASH_SHELL_INTEGRATION"})
_PANE_PREFIXES = ("WAVETERM", "DANTETERM")

_CALLER_NAMES = _PANE_NAMES | {
    # Other terminals' names for the caller's pane.
    *("STY", "WINDOW", "WINDOWID", "ZELLIJ", "ZELLIJ_PANE_ID", "ZELLIJ_SESSION_NAME"),
    *("WEZTERM_PANE", "KITTY_WINDOW_ID", "ITERM_SESSION_ID", "TERM_SESSION_ID", "GPG_TTY"),
    # The agent, hook or job that the caller runs in.
    *("CLAUDECODE", "CLAUDE_CODE_SESSION_ID", "CLAUDE_CODE_ENTRYPOINT", "CLAUDE_CODE_SSE_PORT"),
    *("CLAUDE_PROJECT_DIR", "CLAUDE_PLUGIN_ROOT", "CLAUDE_PLUGIN_DATA", "CLAUDE_ENV_FILE"),
    *("CODEX_THREAD_ID", "CODEX_SANDBOX", "CODEX_SANDBOX_NETWORK_DISABLED"),
    *("GEMINI_CLI", "OPENCODE", "WAVED_JOB", "WAVED_ATTEMPT"),
    # The service that the caller runs in.
    *("NOTIFY_SOCKET", "LISTEN_PID", "LISTEN_FDS", "WATCHDOG_PID", "WATCHDOG_USEC"),
}


def pane_variables(env: Mapping[str, str]) -> dict[str, str]:
    return {
        name: value
        for name, value in env.items()
        if name in _PANE_NAMES or name.startswith(_PANE_PREFIXES)
    }


def job_environment(env: Mapping[str, str] | None, set_env: Mapping[str, str]) -> dict[str, str]:
    """The caller's variables, or a fixed base if it sent none; never the daemon's own."""
    if env is None:
        return {**base_environment(), **set_env}
    kept = {
        name: value
        for name, value in env.items()
        if name not in _CALLER_NAMES and not name.startswith(_PANE_PREFIXES)
    }
    return {**kept, **set_env}


@functools.cache
def base_environment() -> Mapping[str, str]:
    base = {"PATH": "/usr/local/bin:/usr/bin:/bin", "LANG": "C.UTF-8"}
    try:
        user = pwd.getpwuid(os.geteuid())
    except KeyError:
        return base | {"HOME": "/"}
    names = {"USER": user.pw_name, "LOGNAME": user.pw_name}
    return base | names | {"HOME": user.pw_dir, "SHELL": user.pw_shell}

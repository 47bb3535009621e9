"""Notifications on the desktop, for when no terminal can show one."""

import html
import os
import shutil
import sys
from collections.abc import Mapping

from waved.terminals.capabilities import Notice
from waved.terminals.program import run_program
from waved_protocol.errors import WavedError
from waved_protocol.text import printable

_TIMEOUT = 10.0
_SESSION_VARIABLES = (
    *("DBUS_SESSION_BUS_ADDRESS", "XDG_RUNTIME_DIR", "DISPLAY", "WAYLAND_DISPLAY"),
    *("HOME", "LANG", "LC_ALL", "PATH"),
)
_APPLESCRIPT = "on run {t, m}\ndisplay notification m with title t\nend run"


def _command(notice: Notice) -> list[str]:
    if sys.platform == "darwin":
        return ["osascript", "-e", _APPLESCRIPT, "--", notice.title, notice.message]
    # notify-send expands backslashes in the body, and the desktop then reads it as markup.
    body = html.escape(notice.message, quote=False).replace("\\", "\\\\")
    icon = "dialog-error" if notice.failed else "dialog-information"
    return ["notify-send", "--app-name=waved", f"--icon={icon}", "--", notice.title, body]


async def notify_desktop(notice: Notice, caller_env: Mapping[str, str]) -> None:
    """The caller's desktop if it names one, else the daemon's."""
    known = {**os.environ, **caller_env}
    env = {name: known[name] for name in _SESSION_VARIABLES if name in known}
    name, *arguments = _command(notice)
    if (program := shutil.which(name, path=env.get("PATH"))) is None:
        problem = f"{name} is not installed"
    else:
        try:
            done = await run_program([os.path.abspath(program), *arguments], env, _TIMEOUT)
        except OSError as error:
            problem = f"{name}: {error.strerror or 'no answer'}"
        else:
            if not done.returncode:
                return
            problem = f"{name}: {printable(done.stderr.decode(errors='replace').strip(), 300)}"
    raise WavedError("unavailable", f"no terminal or desktop can show a notification ({problem})")

"""The systemd user units, with this installation's paths in them."""

import os
import re
import subprocess
import sys
from pathlib import Path

import waved
from waved.client.autostart import unit_folder
from waved_protocol import places

UNITS = ("waved.socket", "waved.service")

# The user manager does not read shell start-up files, so it may not have these.
_PLACE_VARIABLES = ("XDG_STATE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "TMUX_TMPDIR")


def installed_path(unit: str) -> Path:
    return Path(unit_folder(), unit)


def render(unit: str) -> str:
    package = Path(waved.__file__).parent
    folder = package / "units" if (package / "units").is_dir() else package.parent / "systemd"
    text = (folder / unit).read_text()
    if unit == "waved.socket":
        if not os.environ.get("WAVED_SOCKET"):
            return text
        return _replace(text, "ListenStream", places.socket_path().replace("%", "%%"))
    # The colon turns off the expansion of variables.
    lines = [f"{_quoted(':' + sys.executable)} -P -m waved.daemon"]
    lines += [
        f"Environment={_quoted(f'{name}={os.environ[name]}')}"
        for name in _PLACE_VARIABLES
        if os.environ.get(name)
    ]
    return _replace(text, "ExecStart", "\n".join(lines))


def systemctl(*arguments: str) -> subprocess.CompletedProcess[str]:
    command = ["systemctl", "--user", *arguments]
    try:
        return subprocess.run(command, capture_output=True, text=True, timeout=60)
    except (OSError, subprocess.TimeoutExpired) as error:
        return subprocess.CompletedProcess(command, 1, "", str(error))


def _replace(text: str, key: str, value: str) -> str:
    return re.sub(rf"(?m)^{key}=.*$", lambda _: f"{key}={value}", text)


def _quoted(word: str) -> str:
    for special, escaped in (("\\", "\\\\"), ('"', '\\"'), ("%", "%%"), ("\n", "\\n")):
        word = word.replace(special, escaped)
    return f'"{word}"'

"""A home folder whose shells load waved's integration, and nothing of the developer's."""

import os
from importlib.resources import files

from tests.support.programs import needs

SHELLS = ("bash", "zsh", "fish")
PROMPT = "ready> "

_RC_FILES = {
    "bash": ((".bashrc", ".bash_profile"), f"PS1='{PROMPT}'"),
    "zsh": ((".zshrc",), f"PS1='{PROMPT}'"),
    "fish": (
        (".config/fish/config.fish",),
        f"set fish_greeting; set fish_autosuggestion_enabled 0; function fish_title; end\n"
        f"function fish_prompt; printf '{PROMPT}'; end",
    ),
}


def shell_environment(home, shell, integrated=True):
    program = needs(shell)
    names, settings = _RC_FILES[shell]
    snippet = files("waved.cli").joinpath(f"shell/init.{shell}").read_text() if integrated else ""
    for name in names:
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text(f"{settings}\n{snippet}")
    # Without this folder, fish reads every manual page at its first start.
    (home / ".local/share/fish/generated_completions").mkdir(parents=True, exist_ok=True)
    (home / ".zshenv").write_text("unsetopt global_rcs\n")
    return {
        "HOME": str(home),
        "SHELL": program,
        "PATH": os.environ["PATH"],
        "LANG": "C.UTF-8",
        "TERM": "xterm-256color",
    }

"""What is refused before any terminal is asked, so that every terminal refuses it alike."""

import os
import shutil
import signal
from collections.abc import Mapping, Sequence

from waved.terminals.capabilities import Opening
from waved_protocol.errors import WavedError
from waved_protocol.keys import ACTIONS, key_name
from waved_protocol.messages.panes import RunAction, SendPane


def _bad(message: str) -> WavedError:
    return WavedError("bad_request", message)


def keys_to_press(request: SendPane) -> list[str]:
    keys = [key_name(key) for key in request.keys] + ["Enter"] * request.enter
    if request.signal is not None and (request.text or keys):
        raise _bad("a signal goes alone, without text, keys or Enter")
    if request.signal is None and not (request.text or keys):
        raise _bad("give text, keys or Enter to type, or else a signal")
    return keys


def signal_name(written: str) -> str:
    """`INT` for `INT`, `sigint` or `2`."""
    for name, number in signal.Signals.__members__.items():
        if written.upper() in (name, name[3:], str(number.value)):
            return number.name[3:]
    raise _bad(f"unknown signal {written!r}; name one like INT, TERM or KILL")


def check_action(request: RunAction) -> None:
    if request.action not in ACTIONS:
        raise _bad(f"unknown action {request.action!r}; the actions are {', '.join(ACTIONS)}")
    if (request.action == "goto-window") == (request.number is None):
        raise _bad("goto-window takes a window's number, and no other action does")


def tab_name(name: str) -> str:
    if not name.strip() or any(char < " " or "\x7f" <= char < "\xa0" for char in name):
        raise _bad("a tab's name must be one line of visible text")
    return name


def opening(argv: Sequence[str], cwd: str | None, env: Mapping[str, str], focus: bool) -> Opening:
    """Terminals would fall back to the home folder, or show a pane that closes at once."""
    if any("\0" in word for word in (*argv, cwd or "")):
        raise _bad("a command or folder cannot hold a NUL character")
    if cwd is not None and not os.path.isabs(cwd):
        raise _bad(f"cwd must be an absolute path, not {cwd!r}")
    if cwd is not None and not os.path.isdir(cwd):
        raise _bad(f"there is no folder {cwd!r}")
    if not argv:
        return Opening(cwd=cwd, focus=focus)
    path = env.get("PATH")
    program = os.path.join(cwd or os.path.expanduser("~"), argv[0]) if "/" in argv[0] else argv[0]
    if not (found := shutil.which(program, path=path)):
        raise WavedError("not_found", f"there is no program {argv[0]!r} to run")
    laid = {"PATH": path} if path else {}
    return Opening(argv=[os.path.abspath(found), *argv[1:]], cwd=cwd, env=laid, focus=focus)

"""The keys that `send_pane` takes: one table for its parser, its help and the terminals."""

import string

from waved_protocol.errors import WavedError

_NAMED = {
    "Enter": "\r",
    "Tab": "\t",
    "BTab": "\x1b[Z",
    "Escape": "\x1b",
    "Space": " ",
    "BSpace": "\x7f",
    "Insert": "\x1b[2~",
    "Delete": "\x1b[3~",
    "Up": "\x1b[A",
    "Down": "\x1b[B",
    "Right": "\x1b[C",
    "Left": "\x1b[D",
    "Home": "\x1b[H",
    "End": "\x1b[F",
    "PageUp": "\x1b[5~",
    "PageDown": "\x1b[6~",
}
_FUNCTION_ENDINGS = "OP OQ OR OS [15~ [17~ [18~ [19~ [20~ [21~ [23~ [24~"
_SERIES = (
    {f"F{n}": f"\x1b{ending}" for n, ending in enumerate(_FUNCTION_ENDINGS.split(), 1)},
    {f"C-{letter}": chr(n) for n, letter in enumerate(string.ascii_lowercase, 1)},
    {f"M-{letter}": f"\x1b{letter}" for letter in string.ascii_lowercase},
)

KEYS = _NAMED | {name: sent for series in _SERIES for name, sent in series.items()}
"""Each key's name, and what an xterm sends for it."""

ALIASES = {"Return": "Enter", "Esc": "Escape", "Backspace": "BSpace"}

SIGNAL_KEYS = {"INT": "\x03", "QUIT": "\x1c", "TSTP": "\x1a"}
"""The signals that a keyboard can raise, for terminals that cannot reach a pane's processes."""

ACTIONS = (
    *("split-h", "split-v", "next-pane", "zoom"),
    *("focus-left", "focus-down", "focus-up", "focus-right"),
    *("new-window", "next-window", "prev-window", "goto-window"),
)
"""What a multiplexer binds its own keys to, by traa.sh's names."""

_BY_LOWER_CASE = {name.lower(): ALIASES.get(name, name) for name in (*KEYS, *ALIASES)}


def key_name(written: str) -> str:
    """The name in `KEYS` for a key written in any case."""
    try:
        return _BY_LOWER_CASE[written.lower()]
    except KeyError:
        message = f"unknown key {written!r}; the keys are {key_table()}"
        raise WavedError("bad_request", message) from None


def key_table() -> str:
    """Every name that `key_name` takes, for people."""
    other_names = {name: f"{name} ({alias})" for alias, name in ALIASES.items()}
    named = [other_names.get(name, name) for name in _NAMED]
    return ", ".join(named + [f"{first} to {last}" for first, *_, last in _SERIES])

"""What the fork adds to `wsh`: tabs, `sendkeys` and placement."""

import os

from tests.support.wave.call import Failure

KEYS = {f"c-{chr(96 + code)}": chr(code) for code in range(1, 27)}
KEYS |= {"enter": "\r", "return": "\r", "tab": "\t", "escape": "\x1b", "esc": "\x1b"}
KEYS |= {"space": " ", "bspace": "\x7f", "delete": "\x1b[3~", "home": "\x1b[H", "end": "\x1b[F"}
KEYS |= {"up": "\x1b[A", "down": "\x1b[B", "right": "\x1b[C", "left": "\x1b[D"}
KEYS |= {"pageup": "\x1b[5~", "pagedown": "\x1b[6~"}
KEYS |= {f"f{n}": f"\x1bO{letter}" for n, letter in enumerate("PQRS", 1)}
KEYS |= {f"f{n}": f"\x1b[{code}~" for n, code in enumerate((15, 17, 18, 19, 20, 21, 23, 24), 5)}


def placement(call):
    """Nothing checks that the target is in the destination tab."""
    flags = call.flags
    if "target" not in flags:
        if "size" in flags or "position" in flags:
            raise Failure("--position and --size require --target")
        return None
    position = flags.get("position", "right")
    if position not in ("right", "left", "up", "down", "replace"):
        raise Failure(f'invalid position "{position}"')
    size = int(flags["size"]) if "size" in flags else None
    if size is not None and (position == "replace" or not 1 <= size <= 99):
        raise Failure("--size must be 1..99, and cannot be used with replace")
    return {"target": call.block_id(flags["target"]), "position": position, "size": size}


def sendkeys(call):
    flags = call.parse("--tab= --enter --keys --signal=")
    if "signal" in flags and (call.args or "keys" in flags):
        raise Failure("text, --keys, and --signal are mutually exclusive")
    block = call.terminal()
    if "keys" in flags:
        if unknown := [key for key in call.args if key.lower() not in KEYS]:
            raise Failure(f'unknown key name "{unknown[0]}"')
        text = "".join(KEYS[key.lower()] for key in call.args)
    elif "signal" in flags:
        text = ""  # Only durable SSH shells honour signals.
    elif len(call.args) == 1:
        text = call.args[0] + "\r" * ("enter" in flags)
    else:
        raise Failure("expected exactly one text argument")
    if not block.process:
        raise Failure(f"sending keys: no controller found for block {block.id}")
    if not block.running:
        raise Failure("sending keys: no shell input chan")
    # The echo of long input must be read meanwhile, and the reader needs the lock.
    call.app.lock.release()
    try:
        block.type(os.fsencode(text))
    finally:
        call.app.lock.acquire()


def tab(call):
    flags, app = call.parse("--json --empty --no-activate --close-window"), call.app
    match call.args:
        case ["list"]:
            call.own_block()
            _list(call)
        case ["create", *name]:
            call.own_block()
            new = app.add_tab(name[0] if name else f"T{len(app.tabs) + 1}", display=False)
            if "empty" not in flags:
                app.add_block(new, {"view": "term", "controller": "shell"})
            if "no-activate" not in flags:
                app.display(new)
            call.say(f'{{"tabid": "{new.id}"}}' if "json" in flags else f"created tab {new.id}")
        case ["rename", reference, name]:
            chosen = call.tab(call.tab_id(reference), "renaming tab")
            chosen.name = name
            call.say(f'renamed tab {chosen.id} to "{name}"')
        case ["move", reference, position]:
            call.own_block()
            _move(call, call.tab(call.tab_id(reference), "moving tab"), int(position))
        case ["delete", reference]:
            chosen = call.tab(call.tab_id(reference), "deleting tab")
            if len(app.tabs) == 1 and "close-window" not in flags:
                raise Failure(
                    "deleting tab: cannot delete the last tab in a workspace, use --close-window"
                )
            app.delete_tab(chosen)
            call.say(f"deleted tab {chosen.id}")
        case _:
            call.say("Manage tabs")


def _list(call):
    rows = [
        {"tabid": tab.id, "name": tab.name, "num": number, "active": tab is call.app.active}
        for number, tab in enumerate(call.app.tabs, 1)
    ]
    if "json" in call.flags:
        call.say_json(rows)
        return
    for row in rows:
        call.say(f"{row['num']:3}  {row['name']:24} {row['tabid']}" + "  (current)" * row["active"])


def _move(call, chosen, position):
    tabs = call.app.tabs
    if not 1 <= position <= len(tabs):
        raise Failure(f"position {position} is out of range (1-{len(tabs)})")
    before = tabs.index(chosen) + 1
    tabs.insert(position - 1, tabs.pop(before - 1))
    if before == position:
        call.say(f"tab is already at position {position}")
    else:
        call.say(f"moved tab from position {before} to {position}")


def upstream_tab(call):
    """Unreleased upstream lists tabs in another shape, and "succeeds" at what it does not know."""
    call.parse("--json --index= --empty --no-activate")
    if call.args == ["list"]:
        call.say_json(
            [
                {"tabid": tab.id, "name": tab.name, "workspaceid": call.app.workspace, "index": n}
                for n, tab in enumerate(call.app.tabs)
            ]
        )
    else:
        call.say("Manage tabs")

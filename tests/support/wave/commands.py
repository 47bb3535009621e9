"""The commands of stock `wsh`, and the choice of commands for each flavour."""

import os
from pathlib import Path

from tests.support.wave import fork
from tests.support.wave.block import PROMPT_MARK
from tests.support.wave.call import Call, Failure, set_meta

AI_TEXT_BYTES = 200 * 1024


def version(call):
    call.say(f"wsh v{call.app.version}")


def run(call):
    flags = call.parse(
        "--magnified,-m --exit,-x --forceexit,-X --delay= --paused,-p --append,-a"
        " --cwd= --command,-c="
    )
    if bool(call.args) == ("command" in flags):
        raise Failure("command must be specified after -- or with -c")
    meta = {
        "view": "term",
        "controller": "cmd",
        "cmd": flags.get("command") or call.args[0],
        "cmd:args": call.args[1:],
        "cmd:shell": "command" in flags,
        "cmd:cwd": os.path.join(call.cwd, flags.get("cwd", "")),
        "cmd:runonce": "paused" not in flags,
        "cmd:runonstart": "paused" not in flags,
        "cmd:closeonexit": "exit" in flags,
        "cmd:closeonexitforce": "forceexit" in flags,
        "cmd:closeonexitdelay": int(flags.get("delay", 2000)),
    }
    block = call.create(meta, "creating new run block")
    block.files["env"] = os.fsencode("".join(f"{k}={v}\0" for k, v in call.env.items()))
    call.say(f"run block created: block:{block.id}")


def createblock(call):
    is_fork = call.app.flavour == "fork"
    call.parse("--magnified,-m" + (" --tab= --target= --position= --size=" if is_fork else ""))
    meta = set_meta({}, call.args[1:]) | {"view": call.args[0]}
    block = call.create(meta, "create block failed", fork.placement(call))
    if block.placement and block.placement["position"] == "replace":
        call.app.delete_block(call.app.blocks[block.placement["target"]])
    call.say(f"created block {block.id}")


def deleteblock(call):
    call.parse()
    # Only unreleased upstream reads the argument; the others delete the caller's own block.
    argument = call.args[0] if call.args and call.app.flavour == "main" else None
    block = call.app.blocks.get(call.block_id(argument))
    if not block:
        raise Failure(
            "delete block failed: error finding tab for block: bad block parent oref: "
            'invalid object reference: ""'
        )
    call.app.delete_block(block)
    call.say("block deleted")


def focusblock(call):
    call.parse()
    call.app.focused = call.block("focusing block")


def blocks(call):
    flags, app = call.parse("--workspace= --window= --tab= --view= --timeout= --json"), call.app
    if call.args != ["list"]:
        call.say("Commands for working with blocks")
        return
    if not app.workspace_named and app.flavour != "fork":
        raise Failure("no workspaces found")
    if flags.get("workspace", app.workspace) != app.workspace:
        raise Failure("failed to list blocks from all 1 workspace(s)")
    rows = [
        {"blockid": block.id, "workspaceid": app.workspace, "tabid": block.tab.id}
        | {"view": block.meta["view"], "meta": block.meta}
        for block in sorted(app.blocks.values(), key=lambda block: (block.tab.id, block.id))
        if (app.workspace_named or "workspace" in flags)
        and flags.get("tab") in (None, block.tab.id)
        and flags.get("view") in (None, block.meta["view"])
    ]
    if rows:
        call.say_json(rows)
    else:
        call.say("No blocks found")


def getmeta(call):
    flags = call.parse("--raw")
    meta = call.block("getting metadata").meta
    if len(call.args) != 1:
        call.say_json({key: meta[key] for key in meta if not call.args or key in call.args})
    elif "raw" in flags and isinstance(meta.get(call.args[0]), str):
        call.say(meta[call.args[0]])
    else:
        call.say_json(meta.get(call.args[0]))


def setmeta(call):
    call.parse()
    set_meta(call.block("setting metadata").meta, call.args)
    call.say("metadata set")


def view(call):
    call.parse("--magnified,-m")
    target = call.args[0]
    if target.startswith(("http://", "https://")):
        meta = {"view": "web", "url": target}
    elif Path(call.cwd, target).parent.is_dir():
        meta = {"view": "preview", "file": os.path.join(call.cwd, target)}
    else:
        raise Failure(f"getting file info: stat {target}: no such file or directory")
    call.create(meta, "running view command")


def web(call):
    call.parse("--magnified,-m")
    block = call.create({"view": "web", "url": call.args[1]}, "creating block")
    call.say(f"created block block:{block.id}")


def notify(call):
    flags = call.parse("--title,-t= --silent,-s")
    if len(call.args) != 1:
        raise Failure(f"accepts 1 arg(s), received {len(call.args)}")
    call.app.notifications.append((flags.get("title", "Wsh Notify"), call.args[0]))


def badge(call):
    flags = call.parse("--color= --priority= --beep --pid= --clear")
    # A badge is an event, so one for a block that is gone succeeds.
    if block := call.app.blocks.get(call.block_id()):
        block.badge = None if "clear" in flags else (*call.args, flags.get("color"))
    call.say("badge cleared" if "clear" in flags else "badge set")


def ai(call):
    flags = call.parse("--message,-m= --submit,-s --new,-n")
    tab_id = call.variable("TABID")
    for name in call.args:
        data = call.stdin if name == "-" else Path(call.cwd, name).read_bytes()
        if b"\0" in data:
            raise Failure(f"file {name} contains binary data and cannot be uploaded as text")
        if len(data) > AI_TEXT_BYTES:
            raise Failure(f"file {name} exceeds maximum size of 200KB for text/plain files")
        if tab_id not in [tab.id for tab in call.app.loaded]:
            raise Failure(f'adding file {name}: no route for "tab:{tab_id}"')
        call.app.attachments.append({"name": name, "data": data, **flags})


def setvar(call):
    call.parse("--local,-l")
    scope = call.flags.get("block", "client")
    call.app.variable_store.setdefault(scope, {}).update(pair.split("=", 1) for pair in call.args)


def getvar(call):
    call.parse()
    value = call.app.variable_store.get(call.flags.get("block", "client"), {}).get(call.args[0])
    call.out, call.code = (b"", 1) if value is None else (value.encode(), 0)


def ssh(call):
    """Switches the block that the token was issued to, whatever `-b` says."""
    call.parse()
    call.app.tokens[call.variable("JWT")].meta["connection"] = call.args[0]
    call.err = f'switched connection to "{call.args[0]}"\n'


def termscrollback(call):
    tab_flag = " --tab=" if call.app.flavour == "fork" else ""
    flags = call.parse("--start= --end= --lastcommand" + tab_flag)
    block, failed = call.terminal(), "error getting terminal scrollback"
    if block.tab not in call.app.loaded:
        raise Failure(f'{failed}: no route for "feblock:{block.id}"')
    if "lastcommand" in flags and PROMPT_MARK not in block.output:
        raise Failure(f"{failed}: Cannot get last command data without shell integration")
    from_bottom = block.lines("lastcommand" in flags)[::-1]
    lines = from_bottom[int(flags.get("start", 0)) : int(flags.get("end", 0)) or None][::-1]
    if text := "\n".join(lines).rstrip("\n"):
        call.say(text)


def readfile(call):
    call.parse()
    block = call.app.blocks.get(call.block_id())
    if block and call.args[0] in block.files:
        call.out = block.files[call.args[0]]
    else:
        call.err = "[error] starting stream read: NOTFOUND: file does not exist\n"


STOCK = [version, run, createblock, deleteblock, blocks, getmeta, setmeta, view, web, notify]
STOCK += [focusblock, badge, ai, setvar, getvar, ssh, termscrollback, readfile]
ADDED = {
    "stock": {},
    "main": {"tab": fork.upstream_tab},
    "fork": {"tab": fork.tab, "sendkeys": fork.sendkeys},
}


def execute(app, argv, env, cwd, stdin):
    """Returns the exit code, stdout and stderr."""
    call = Call(app, argv, env, cwd, stdin)
    known = {command.__name__: command for command in STOCK} | ADDED[app.flavour]
    try:
        with app.lock:
            app.calls.append(argv)
            if argv[0] not in known or argv[0] in app.missing:
                raise Failure(
                    f'unknown command "{argv[0]}" for "wsh"\nRun \'wsh --help\' for usage.'
                )
            if "--help" in argv[:3]:
                call.say(f"Usage:\n  wsh {argv[0]} [flags]")
            elif argv != ["version"] and call.variable("JWT") not in app.tokens:
                raise Failure("error authenticating: error validating token: signature is invalid")
            elif app.hanging:
                raise Failure("EC-TIME: timeout waiting for response")
            else:
                known[argv[0]](call)
    except Failure as failure:
        call.err, call.code = f"Error: {failure}\n", 1
    return call.code, call.out, os.fsencode(call.err)

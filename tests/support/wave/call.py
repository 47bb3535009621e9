"""One run of the double's `wsh`: its flags, and the blocks and tabs that it names."""

import json
import re

UUID = r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}"


class Failure(Exception):
    """Printed as `Error: …`, with exit code 1."""


def coerce(text):
    """The value of a `key=value` argument."""
    try:
        return json.loads(text or "null")
    except ValueError:
        return text


def set_meta(meta, pairs):
    for pair in pairs:
        if "=" not in pair:
            raise Failure(f'invalid meta set: "{pair}"')
        path, text = pair.split("=", 1)
        *parents, key = path.split("/")
        table = meta
        for parent in parents:
            table = table.setdefault(parent, {})
        table[key] = coerce(text)
        if table[key] is None:
            del table[key]
    return meta


class Call:
    def __init__(self, app, argv, env, cwd, stdin):
        self.app, self.argv, self.env, self.cwd, self.stdin = app, argv, env, cwd, stdin
        self.flags, self.args = {}, []
        self.out, self.err, self.code = b"", "", 0

    def parse(self, spec=""):
        """`spec` lists flags as `--long,-s`, with `=` after those that take a value."""
        known = {}
        for entry in ["--block,-b=", *spec.split()]:
            names = entry.rstrip("=").split(",")
            known |= dict.fromkeys(names, (names[0][2:], entry.endswith("=")))
        words = iter(self.argv[1:])
        for word in words:
            name, equals, value = word.partition("=")
            if word == "--":
                self.args += words
            elif word == "-" or not word.startswith("-"):
                self.args.append(word)
            elif name not in known:
                raise Failure(f"unknown flag: {name}")
            else:
                key, takes_value = known[name]
                self.flags[key] = (value if equals else next(words)) if takes_value else True
        return self.flags

    def say(self, text):
        self.out += text.encode() + b"\n"

    def say_json(self, value):
        self.say(json.dumps(value, indent=2))

    def variable(self, name):
        if value := self.env.get(f"{self.app.prefix}_{name}"):
            return value
        raise Failure(f"no {self.app.prefix}_{name} env var set")

    def own_block(self):
        if block := self.app.blocks.get(self.variable("BLOCKID")):
            return block
        raise Failure("resolving blockid: error resolving ids: not found")

    def block_id(self, reference=None):
        """Only `block:B` is taken without a lookup."""
        reference = reference or self.flags.get("block", "this")
        if reference.startswith("block:"):
            return reference[6:]
        own = self.variable("BLOCKID")
        if reference == "this":
            return own
        if reference.isdigit() and len(reference) < 8:
            matches = [block.id for block in self.own_block().tab.blocks][int(reference) - 1 :]
        else:
            matches = [id for id in self.app.blocks if reference in (id, id[:8])]
        if not matches:
            raise Failure("resolving blockid: error resolving ids: not found")
        return matches[0]

    def block(self, doing):
        block_id = self.block_id()
        if block_id not in self.app.blocks:
            raise Failure(f"{doing}: object not found: block:{block_id}")
        return self.app.blocks[block_id]

    def terminal(self):
        if "tab" in self.flags and "block" not in self.flags:
            raise Failure("--tab requires an explicit block (-b); numbers are relative to the tab")
        block = self.block("error getting block metadata")
        if block.meta["view"] != "term":
            view = block.meta["view"]
            raise Failure(f"block {block.id} is not a terminal block (view type: {view})")
        return block

    def tab_id(self, reference):
        if re.fullmatch(UUID, reference):
            return reference
        own = self.own_block().tab
        if reference == "this":
            return own.id
        if reference.isdigit() and 0 < int(reference) <= len(self.app.tabs):
            return self.app.tabs[int(reference) - 1].id
        matches = [tab.id for tab in self.app.tabs if tab.name == reference]
        if not matches:
            raise Failure(f'no tab named "{reference}" in the current workspace')
        if len(matches) > 1:
            raise Failure(f'"{reference}" matches {len(matches)} tabs: {", ".join(matches)}')
        return matches[0]

    def tab(self, tab_id, doing):
        for tab in self.app.tabs:
            if tab.id == tab_id:
                return tab
        raise Failure(f'{doing}: tab not found: "{tab_id}"')

    def create(self, meta, doing, placement=None):
        named = self.flags.get("tab")
        tab_id = self.tab_id(named) if named else self.variable("TABID")
        tab = self.tab(tab_id, f"{doing}: error creating block")
        return self.app.add_block(tab, meta, placement)

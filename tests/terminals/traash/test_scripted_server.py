"""A server that follows the protocol and no more: it has events, but no shells and no output."""

import asyncio
import json
import struct

import pytest

from waved.terminals.tracker import PaneTracker
from waved_protocol.traash.frames import Kind


def frame(kind, payload=b""):
    return struct.pack("<II", kind, len(payload)) + payload


def event(kind, cwd):
    return frame(Kind.EVENT, json.dumps({"type": kind, "pane_id": 1, "ts": 1, "cwd": cwd}).encode())


@pytest.fixture
async def play(idle_bench):
    """Returns the type and folder of each pane event that the frames given turn into."""
    script, writers = [], []

    async def serve(reader, writer):
        writers.append(writer)
        joined = False
        while header := await reader.read(8):
            kind, length = struct.unpack("<II", header)
            await reader.readexactly(length)
            if kind == Kind.LIST:
                writer.write(frame(Kind.SESSION_LIST, b"dev\n"))
            elif kind == Kind.AUTH:
                joined = True
                writer.write(frame(Kind.AUTH_OK, b"\2"))
            elif kind == Kind.SUBSCRIBE and joined:
                writer.write(b"".join(script))

    async def play(*frames):
        script.extend([*frames, event("cwd_changed", "/end")])
        await idle_bench.start()
        await idle_bench.event("cwd_changed", cwd="/end")
        return [(e["type"], e["cwd"]) for e in idle_bench.host.events if "pane_id" in e][:-1]

    idle_bench.mux.path.parent.mkdir(exist_ok=True)
    async with await asyncio.start_unix_server(serve, idle_bench.mux.path):
        yield play
        await idle_bench.stop()
        for writer in writers:
            writer.close()


async def test_each_command_keeps_the_folder_that_the_server_gave_it(play):
    sent = [
        ("cwd_changed", "/a"),
        ("command_finished", "/b"),
        ("cwd_changed", "/a"),
        ("command_finished", "/a"),
        ("command_finished", "/c"),
    ]
    assert await play(*(event(*each) for each in sent)) == sent


def test_a_folder_that_looks_encoded_keeps_its_name_once_removed(folder):
    odd = folder / "x%41"
    odd.mkdir()
    tracker = PaneTracker()
    tracker.seed(str(odd))
    odd.rmdir()
    tracker.expect_end(str(odd))
    assert tracker.feed(b"\x1b]133;D\x07")[0].fields["cwd"] == str(odd)


async def test_a_snapshot_without_windows_does_not_make_an_old_pane_new(play):
    snapshot = frame(Kind.SNAPSHOT, b"1NST" + bytes(100))
    assert await play(snapshot, event("command_finished", "/a")) == [("command_finished", "/a")]

import json
from types import SimpleNamespace

from waved.bus.bus import Bus
from waved.bus.filters import Filter
from waved.store.notes import Notes
from waved.terminals import registry


async def test_events_past_the_uncommitted_limit_become_one_gap(journal, tmp_path, monkeypatch):
    monkeypatch.setattr(registry, "MAX_BACKLOG", 3)
    notes, blocks = Notes(journal), []
    bus = Bus(journal, notes)
    terminals = registry.Terminals(tmp_path, journal, bus, notes)
    for titles in ("abcdef", "g"):
        for title in titles:
            terminals.emit("title_changed", "tmux", title=title)
        await journal.durable()
    bus.subscribe(SimpleNamespace(congested=False, write=blocks.append), Filter(), 0)
    bus.emit("last")
    await journal.durable()
    events = map(json.loads, b"".join(blocks).splitlines())
    assert [event.get("title", event["type"]) for event in events][:5] == [*"abc", "gap", "g"]

import asyncio

from waved.bus.bus import Bus
from waved.bus.filters import Filter, Topic
from waved.store.notes import Notes


class QuickReader:
    congested = False
    received = b""

    def write(self, lines):
        self.received += lines


async def test_a_reader_that_joins_a_busy_stream_goes_live(journal):
    bus, reader = Bus(journal, Notes(journal)), QuickReader()
    for turn in range(100):
        bus.emit("stored")
        if turn == 10:
            bus.subscribe(reader, Filter(("stored", "pane_output")), None)
        if turn >= 20:
            bus.emit_live(Topic("pane_output"), {"type": "pane_output"})
        await asyncio.sleep(0)
    assert reader.received.count(b'{"type":"pane_output"}') == 80
    assert b"gap" not in reader.received

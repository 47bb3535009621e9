"""Shows a wave's progress on stderr until it ends."""

from __future__ import annotations

import json
import sys

from waved.cli.wave import display
from waved.client.connection import Connection

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from waved.cli.wave.display import Record


def follow(daemon: Connection, wave: Record) -> Record:
    """Returns the final record."""
    if wave["state"] != "running":
        return wave
    if sys.stderr.isatty():
        _follow_live(daemon, wave)
    else:
        for lines in _news(wave, ["wave_*"]):
            sys.stderr.write("".join(f"{line}\n" for line in lines))
            sys.stderr.flush()
    final: Record = daemon.request("wave_show", wave=wave["id"])
    return final


def _follow_live(daemon: Connection, wave: Record) -> None:
    from rich.console import Console
    from rich.live import Live

    shown = dict(wave)
    console = Console(stderr=True, markup=False, highlight=False, emoji=False)
    with Live(
        console=console,
        get_renderable=lambda: display.styled(display.live(shown), wrap=False),
        refresh_per_second=2,
        transient=True,
    ) as panel:
        for lines in _news(wave, ["wave_*", "job_started", "job_held", "job_progress"]):
            shown.update(daemon.request("wave_show", wave=wave["id"]))
            panel.refresh()
            for line in lines:
                console.print(line, soft_wrap=True)


def _news(wave: Record, types: list[str]) -> Iterator[list[str]]:
    """The lines of each batch of events, up to the wave's end."""
    for block in Connection().event_lines(since=wave["seq"], types=types):
        events = list(map(json.loads, block.splitlines()))
        own = [event for event in events if event.get("wave") == wave["id"]]
        yield [line for event in own if (line := display.event_line(event))]
        if any(event["type"] == "wave_finished" for event in own):
            return
        # Its end may be among the events that are missing.
        missed = any(event["type"] == "gap" for event in events)
        if missed and Connection().request("wave_show", wave=wave["id"])["finished_at"]:
            return

"""The tool that reads the event stream."""

import asyncio
from contextlib import suppress
from typing import Annotated, Any

from msgspec import Meta

from waved.client import AsyncClient
from waved.mcp.tool import MAX_TEXT_BYTES, MAX_WAIT, Arguments, Patience, Tool, given
from waved_protocol import codec
from waved_protocol.messages.events import Event, History

# Without `since`, this much of the stream's end is searched.
RECENT_EVENTS = 2000
_ESSENTIAL = ("seq", "type", "ts", "name")


class EventsArguments(Arguments):
    """Read what happened in terminals and jobs: command_finished, cwd_changed, job_queued,
    job_started, job_finished, wave_*, custom and more. Pass the result's seq as since to go on
    from there; with wait, the call then returns as soon as there is a new event."""

    since: Annotated[int, Meta(ge=0, description="By default the latest events.")] | None = None
    types: Annotated[list[str], Meta(description="Globs, like job_*.")] = []
    job: int | None = None
    terminal: str | None = None
    session: str | None = None
    limit: Annotated[int, Meta(ge=1, le=1000)] = 50
    wait: Patience = 0


async def _stored(
    daemon: AsyncClient, query: dict[str, Any], since: int, limit: int
) -> tuple[list[Event], int, int]:
    """Up to `limit` events, the `since` that continues from them, and the stream's head."""
    events: list[Event] = []
    while True:
        page = await daemon.call(History(**query, since=since, limit=limit - len(events)))
        events, since = events + page.events, page.seq
        if len(events) >= limit or since >= page.head:
            return events, since, page.head


def _fitting(events: list[Event]) -> list[Event]:
    """As many as a result has room for, and at least one, if need be without its data."""
    room = MAX_TEXT_BYTES
    for count, event in enumerate(events):
        room -= len(codec.encode(event))
        if room < 0:
            return events[:count] or [{key: event.get(key) for key in _ESSENTIAL} | {"cut": True}]
    return events


async def _events(daemon: AsyncClient, chosen: EventsArguments) -> object:
    query = given(chosen, "since", "limit", "wait")
    if chosen.since is None:
        since = max((await daemon.status()).seq - RECENT_EVENTS, 0)
        events, seq, head = await _stored(daemon, query, since, RECENT_EVENTS * 2)
        events = _fitting(events[::-1][: chosen.limit])[::-1]
    else:
        events, seq, head = await _stored(daemon, query, chosen.since, chosen.limit)
    if not events and chosen.wait:
        with suppress(TimeoutError):
            async with asyncio.timeout(min(chosen.wait, MAX_WAIT)):
                async for event in daemon.events(**query, since=seq):
                    if "seq" in event:
                        break
        events, seq, head = await _stored(daemon, query, seq, chosen.limit)
    shown = _fitting(events)
    if len(shown) < len(events):
        seq = shown[-1]["seq"]
    return {"events": shown, "seq": seq, "more": seq < head}


TOOLS = [Tool("events", "reads", EventsArguments, _events)]

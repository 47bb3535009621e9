"""All that the dashboard shows, kept current by events. No I/O."""

from collections import OrderedDict, deque

from msgspec import Struct

from waved.cli import event_text
from waved_protocol.messages.daemon import Snapshot
from waved_protocol.messages.events import Event
from waved_protocol.messages.jobs import Job
from waved_protocol.messages.panes import Pane
from waved_protocol.messages.waves import Wave

MAX_ENDED = 20_000
MAX_FEED = 5000
MAX_WAVES = 20

_SHARED_FIELDS = ("state", "title", "queue", "label", "agent", "cost", "duration", "pane")


class JobView(Struct, kw_only=True, gc=False):
    """The part of a job that both its record and its events give."""

    id: int
    state: str
    title: str
    queue: str
    label: str | None
    agent: str | None
    cost: float | None
    duration: float | None
    pane: str | None
    cwd: str | None
    since: int
    """When it entered this state."""
    note: str | None
    """Its latest progress line, why it is held, or why it failed."""

    def mentions(self, words: list[str]) -> bool:
        names = f"{self.queue} {self.label or ''} {self.agent or ''} {self.pane or ''}"
        return has_all(f"#{self.id} {self.state} {self.title} {names} {self.note or ''}", words)


class FeedLine(Struct, eq=False, gc=False):
    clock: str
    type: str
    text: str
    style: str
    job: int | None
    pane: str | None

    def mentions(self, words: list[str]) -> bool:
        return has_all(f"{self.type} {self.text}", words)


def has_all(text: str, words: list[str]) -> bool:
    """A word that starts with `!` must be absent. Case is ignored; `words` are in lower case."""
    text = text.lower()
    for word in words:
        if (word[1:] in text) if word[0] == "!" and word[1:] else (word not in text):
            return False
    return True


class Feed:
    """Matches are kept apart, so that a flood of other events does not push them out."""

    def __init__(self) -> None:
        self._all: deque[FeedLine] = deque(maxlen=MAX_FEED)
        self._matches: deque[FeedLine] = deque(maxlen=MAX_FEED)
        self._words: list[str] = []

    def add(self, event: Event) -> None:
        line = FeedLine(
            event_text.clock(event),
            event["type"],
            event_text.describe(event),
            event_text.style(event),
            event.get("job"),
            _pane_of(event),
        )
        self._all.append(line)
        if self._words and line.mentions(self._words):
            self._matches.append(line)

    def lines(self, words: list[str]) -> list[FeedLine]:
        if words != self._words:
            self._words = words
            self._matches = deque((line for line in self._all if line.mentions(words)), MAX_FEED)
        return list(self._matches if words else self._all)


class Board:
    def __init__(self) -> None:
        self.snapshot: Snapshot | None = None
        """None while the daemon is away."""
        self.feed = Feed()
        self.waves: dict[int, Wave] = {}
        self.panes: dict[str, Pane] = {}
        self._running: dict[int, JobView] = {}
        self._queued: dict[int, JobView] = {}
        self._ended: OrderedDict[int, JobView] = OrderedDict()

    def job(self, number: int | None) -> JobView | None:
        key = number or 0
        return self._running.get(key) or self._queued.get(key) or self._ended.get(key)

    def job_numbers(self, words: list[str]) -> list[int]:
        """Running jobs, then queued ones, then those that have ended, the latest first."""
        if not words:
            return [*sorted(self._running), *sorted(self._queued), *reversed(self._ended)]
        numbers = self.job_numbers([])
        return [number for number in numbers if (job := self.job(number)) and job.mentions(words)]

    def replace_jobs(self, records: list[Job]) -> None:
        for group in (self._running, self._queued, self._ended):
            group.clear()
        for job in sorted(records, key=lambda job: job.finished_at or 0):
            started = job.started_at if job.state == "running" else None
            notes = {"queued": job.held, "running": job.progress}
            self._put(
                JobView(
                    id=job.id,
                    cwd=job.cwd,
                    since=job.finished_at or started or job.queued_at,
                    note=notes.get(job.state, job.reason),
                    **{name: getattr(job, name) for name in _SHARED_FIELDS},
                )
            )

    def put_wave(self, wave: Wave) -> None:
        self.waves[wave.id] = wave
        ended = [other.id for other in self.waves.values() if other.finished_at]
        for number in sorted(ended)[:-MAX_WAVES]:
            del self.waves[number]

    def apply(self, event: Event) -> None:
        kind = event["type"]
        if event_text.tells_job(event):
            self._job_changed(event)
        elif kind == "jobs_removed":
            for number in event["jobs"]:
                self._remove(number)
        elif "pane_id" in event and (pane := self.panes.get(_pane_of(event) or "")):
            pane.job = event.get("job")
            if kind == "command_finished":
                pane.exit_code = event.get("exit_code")
            elif kind == "cwd_changed":
                pane.cwd = event["cwd"]
            elif kind == "title_changed":
                pane.title = event["title"]

    def _job_changed(self, event: Event) -> None:
        old = self.job(event["job"])
        self._put(
            JobView(
                id=event["job"],
                cwd=old.cwd if old else event.get("cwd"),
                since=old.since if old and old.state == event["state"] else event["ts"],
                note=event.get("progress") or event.get("held") or event["reason"],
                **{name: event[name] for name in _SHARED_FIELDS},
            )
        )

    def _put(self, job: JobView) -> None:
        self._remove(job.id)
        {"running": self._running, "queued": self._queued}.get(job.state, self._ended)[job.id] = job
        if len(self._ended) > MAX_ENDED:
            self._ended.popitem(last=False)

    def _remove(self, number: int) -> None:
        for group in (self._running, self._queued, self._ended):
            group.pop(number, None)


def _pane_of(event: Event) -> str | None:
    if "pane_id" in event:
        return f"{event['terminal']}:{event.get('session', '')}:{event['pane_id']}"
    return event.get("pane")

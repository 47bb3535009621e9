"""Named queues: their configured slots, and what users changed while the daemon ran."""

from collections import Counter
from collections.abc import Iterable, Mapping

from msgspec import Struct

from waved.bus.bus import Bus
from waved.core.scheduler import Queue
from waved.jobs.model import Entry
from waved.jobs.settings import QueueConfig
from waved.store.notes import Notes
from waved_protocol.messages.daemon import QueueStatus


class Override(Struct, omit_defaults=True):
    paused: bool | None = None
    slots: int | None = None
    configured_slots: int | None = None
    """`slots` holds until the configuration says something new."""


class Queues:
    """A queue exists from its first use."""

    def __init__(self, notes: Notes, bus: Bus) -> None:
        self.unended: Counter[str] = Counter()
        self._notes = notes
        self._bus = bus
        self._configured: Mapping[str, QueueConfig] = {}
        self._queues: dict[str, Queue] = {}
        self._overrides = notes.get("queues", dict[str, Override], dict[str, Override]())
        self._all_paused = notes.get("queues:paused", bool, False)

    def __getitem__(self, name: str) -> Queue:
        self._ensure(name)
        return self._queues[name]

    def _ensure(self, name: str) -> None:
        if name not in self._queues:
            self._queues[name] = Queue(0)
            self._refresh([name])

    def job_ended(self, name: str) -> None:
        self.unended[name] -= 1
        if not self.unended[name]:
            del self.unended[name]
            self._forget_if_plain(name)

    def _forget_if_plain(self, name: str) -> None:
        """An empty queue is forgotten, unless it differs from a new one."""
        if name != "default" and name not in self._configured and name not in self._overrides:
            del self._queues[name]

    def config(self, name: str) -> QueueConfig:
        return self._configured.get(name) or QueueConfig()

    def configure(self, configured: Mapping[str, QueueConfig]) -> None:
        self._configured = configured
        for name, override in self._overrides.items():
            if override.configured_slots != self.config(name).slots:
                override.slots = override.configured_slots = None
        self._save()

    def change(self, name: str | None, paused: bool | None, slots: int | None) -> None:
        self._ensure(name or "default")
        if paused is not None and name is None:
            self._all_paused = paused
            for override in self._overrides.values():
                override.paused = None
        elif paused is not None and name:
            self._overrides.setdefault(name, Override()).paused = paused
        if slots is not None:
            override = self._overrides.setdefault(name or "default", Override())
            override.slots = slots
            override.configured_slots = self.config(name or "default").slots
        self._save()

    def why_waiting(self, entry: Entry) -> str:
        name = entry.job.queue
        if entry.job.id in self[name].active:
            return f"starting a runner in {entry.job.terminal}"
        return f"queue {name} is paused" if self[name].paused else f"queue {name} has no free slot"

    def status(self, running: Iterable[Entry]) -> list[QueueStatus]:
        busy = Counter(entry.job.queue for entry in running)
        names = {"default", *self._configured, *self._overrides, *+self.unended}
        return [
            QueueStatus(
                name=name,
                slots=self[name].slots,
                paused=self[name].paused,
                queued=self.unended[name] - busy[name],
                running=busy[name],
            )
            for name in sorted(names)
        ]

    def _save(self) -> None:
        plain = (Override(), Override(paused=self._all_paused))
        self._overrides = {name: it for name, it in self._overrides.items() if it not in plain}
        self._notes.set("queues", self._overrides)
        self._notes.set("queues:paused", self._all_paused)
        before = {name: (queue.slots, queue.paused) for name, queue in self._queues.items()}
        self._refresh(self._queues)
        for name, queue in self._queues.items():
            if before[name] != (queue.slots, queue.paused):
                self._bus.emit("queue_changed", queue=name, slots=queue.slots, paused=queue.paused)
        for name in before.keys() - self.unended.keys():
            self._forget_if_plain(name)

    def _refresh(self, names: Iterable[str]) -> None:
        for name in names:
            override, queue = self._overrides.get(name, Override()), self._queues[name]
            queue.slots = override.slots or self.config(name).slots
            queue.paused = self._all_paused if override.paused is None else override.paused

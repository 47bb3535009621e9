"""A part of the daemon: its requests, its configuration and its place in `status`."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ClassVar

from msgspec import Struct

from waved_protocol.messages.base import Request
from waved_protocol.messages.daemon import Finding

if TYPE_CHECKING:
    from waved.daemon.daemon import Daemon


class Provisional(Struct):
    """What a handler that accepts new work returns.

    `result` is called once the work is durable. If it cannot be stored, `undo` is called and
    the client is refused, so that a refusal always means that nothing will run.
    """

    result: Callable[[], object]
    undo: Callable[[], object] | None
    """`None` for work that was durable already."""


class Route(Struct, frozen=True):
    request: type[Request[Any]]
    writes: bool


def handles[F: Callable[..., Any]](
    request: type[Request[Any]], writes: bool = True
) -> Callable[[F], F]:
    """Mark a method `(self, request, peer)` of a `Feature` as the handler of a request.

    It returns the result, a `Provisional`, or an awaitable of either, or raises `WavedError`.
    The reply waits for the next commit unless `writes` is off; such a handler calls
    `journal.flush()` first if it shows state. A returned future is cancelled when the client
    leaves, while a coroutine runs to its end.
    """

    def mark(method: F) -> F:
        vars(method)["route"] = Route(request, writes)
        return method

    return mark


class Feature:
    """Any `waved/PACKAGE/feature.py` that sets `FEATURE` to a subclass is part of the daemon.

    All are constructed first: that is the time to add job hooks and to hold environments, since
    jobs are recovered next. Then each is started, and only then is the socket served.
    """

    name: ClassVar[str]

    sections: ClassVar[dict[str, Any]] = {}
    """Its top-level tables in the configuration, with their types: a `Section`, or a
    `dict[str, Section]`. Read one with `daemon.config.sections[name]`."""

    def __init__(self, daemon: Daemon) -> None:
        self.daemon = daemon

    @classmethod
    def check(cls, sections: dict[str, Any]) -> None:
        """Raise `ValueError("key: problem; mend")` for what spans sections."""

    async def start(self) -> None:
        pass

    async def stop(self) -> None:
        """The daemon is exiting. What is written here still commits."""

    def reload(self) -> None:
        """`daemon.config` has been replaced."""

    def tidy(self) -> None:
        """Called every few minutes, for retention."""

    def status(self) -> object:
        """Shown in the snapshot under `name`, unless it is `None`."""
        return None

    def notices(self) -> list[str]:
        """Sentences for `wavectl status` about what holds work back."""
        return []

    async def diagnose(self) -> list[Finding]:
        return []

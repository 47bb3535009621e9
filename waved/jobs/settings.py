"""The `[queues.NAME]` and `[jobs]` tables."""

from typing import Annotated

from msgspec import Meta

from waved.core.settings import Duration, Section, Size


class QueueConfig(Section, frozen=True):
    slots: Annotated[int, Meta(ge=1, le=1024)] = 4
    daily_budget: Annotated[float, Meta(gt=0)] | None = None


class JobsConfig(Section, frozen=True):
    max_output: Size = Size(1024**3)
    max_input: Size = Size(1024**3)
    kill_grace: Duration = Duration(3)
    retry_delay: Duration = Duration(1)
    start_timeout: Duration = Duration(30)
    max_depth: Annotated[int, Meta(ge=0, le=64)] = 8
    max_descendants: Annotated[int, Meta(ge=0)] = 1000
    max_queued: Annotated[int, Meta(ge=1)] = 200_000
    keep_for: Duration = Duration(30 * 86400)
    keep_count: Annotated[int, Meta(ge=1)] = 200_000
    keep_size: Size = Size(10 * 1024**3)

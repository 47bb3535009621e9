"""Tools that look at the work of worktree jobs and bring it back."""

import os
from typing import Annotated, Any

from msgspec import Meta, Struct
from msgspec.structs import asdict, replace

from waved.client import AsyncClient
from waved.mcp.job_tools import brief
from waved.mcp.tool import MAX_TEXT_BYTES, Arguments, Tool, forwarding, given
from waved_protocol.messages.worktrees import Apply, Diff, Review

# A job that generates or vendors code changes thousands of files.
MAX_PATHS = 200


def _fitting(record: object, room: int = MAX_PATHS) -> dict[str, Any]:
    """The record with its lists of paths cut short, and with how many each has lost."""
    assert isinstance(record, Struct)
    fields = asdict(record)
    for name in ("files", "conflicts", "withheld"):
        if len(paths := fields.get(name, ())) > room:
            fields |= {name: paths[:room], f"{name}_left_out": len(paths) - room}
    return fields


class DiffArguments(Arguments):
    """Show what a job with a worktree changed, or has changed so far. If patch_cut is set,
    `git diff BASE HEAD` has the rest."""

    job: int


async def _diff(daemon: AsyncClient, chosen: DiffArguments) -> object:
    request = Diff(job=chosen.job, patch_limit=MAX_TEXT_BYTES // 2, env=dict(os.environ))
    return _fitting(await daemon.call(request))


class ReviewArguments(Arguments):
    """Show a batch of delegations together: the start of each answer, the changed files,
    verification and cost."""

    label: str | None = None
    jobs: list[int] = []
    limit: Annotated[int, Meta(ge=1, le=100)] = 20


async def _review(daemon: AsyncClient, chosen: ReviewArguments) -> object:
    room = MAX_TEXT_BYTES // 2 // chosen.limit
    batch = await daemon.call(Review(**given(chosen), answer_limit=room, env=dict(os.environ)))
    share = MAX_PATHS // max(sum(bool(it.files) for it in batch.jobs), 1)
    jobs = [_fitting(it, share) | {"job": brief(it.job)} for it in batch.jobs]
    return asdict(batch) | {"jobs": jobs}


_APPLY = forwarding(
    "apply",
    "changes",
    Apply,
    "Merge the work of an ended worktree job into the checkout that it came from, as "
    "uncommitted changes. The outcome conflict means that nothing was changed; with markers "
    "it is applied with conflict markers for you to resolve. Changes that would destroy "
    "uncommitted content are left out and listed in withheld; only the user can apply those.",
    excluded=("discard_local",),
)


async def _apply(daemon: AsyncClient, chosen: Arguments) -> object:
    return _fitting(await _APPLY.run(daemon, chosen))


TOOLS = [
    Tool("diff", "reads", DiffArguments, _diff),
    replace(_APPLY, run=_apply),
    Tool("review", "reads", ReviewArguments, _review),
]

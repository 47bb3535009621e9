"""The part of a job that runs in its driver: entering its worktree, and committing on the way out.

It is imported by the runner, so it loads nothing of the daemon.
"""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import msgspec
from msgspec import Struct

from waved.runner.driver import DriverContext
from waved.worktrees import apply, changes, furnish, snapshot
from waved.worktrees.git import LOCATING_VARIABLES, Checkout, GitError, locked
from waved.worktrees.merge import require_merge_support
from waved.worktrees.work import Work
from waved_protocol.errors import WavedError
from waved_protocol.messages.worktree_record import Worktree
from waved_protocol.text import printable

ORDER_KEY = "workspace"
NOTE_PATCH_BYTES = 64 * 1024


class Order(Struct, kw_only=True, omit_defaults=True):
    """What the daemon asks for, in the payload under `ORDER_KEY`."""

    worktree: Worktree | None = None
    subfolder: str = "."
    snapshot: str | None = None
    """The commit to start from; by default the source as it is when the job starts."""
    setup: str | None = None
    title: str = ""
    sees: list[tuple[int, Worktree]] = []
    """Ended jobs whose work this one is told about."""


class Place(Struct, frozen=True):
    folder: str
    notes: str = ""
    """For the end of the prompt."""
    copied: tuple[str, str] | None = None
    """The user's checkout, and the worktree that stands in for it."""


def commit_message(job: int, title: str) -> str:
    return f"{printable(title, 72)}\n\nThe work of waved job {job}."


@contextmanager
def workspace(context: DriverContext) -> Iterator[Place]:
    """Move to the folder where the job works. Raises `WavedError` if it cannot be made ready."""
    if ORDER_KEY not in context.payload:
        yield Place(os.getcwd())
        return
    order = msgspec.convert(context.payload[ORDER_KEY], Order)
    umask = os.umask(0o022)
    os.umask(umask)
    user = Checkout(os.getcwd(), os.environ, umask)
    record = order.worktree
    if record is None:
        yield Place(user.root, _notes(order, user, None))
        return
    for name in LOCATING_VARIABLES:
        os.environ.pop(name, None)
    source = user.at(record.source)
    record.repository = record.repository or source.common_dir()
    context.report(worktree=record)
    work = Work.of(record, user)
    try:
        fresh = "base" not in work.refs()
        if fresh:
            _start(work, source, order)
        elif work.is_unlinked:
            work.relink()
        elif not work.has_folder:
            _restore(work, source, order)
        _take_over(work, context.job)
        notes = _notes(order, user, work if fresh else None)
        folder = os.path.normpath(work.folder.path(order.subfolder))
        os.makedirs(folder, exist_ok=True)
        os.chdir(folder)
    except OSError as error:
        raise GitError(f"cannot prepare the worktree: {error}") from None
    os.environ["PWD"] = folder
    _say(f"working in {work.folder.root} on the branch {work.branch}")
    try:
        yield Place(folder, notes, (record.source, work.folder.root))
    finally:
        work.relink()
        if head := work.collect(context.job, commit_message(context.job, order.title)):
            work.describe(record, head)
            context.report(worktree=record)


def _say(text: str) -> None:
    print(f"waved: {printable(text)}", file=sys.stderr, flush=True)


def _furnish(work: Work, source: Checkout, commit: str, order: Order) -> None:
    work.create(source, commit)
    furnish.clone_submodules(source, work.folder)
    furnish.copy_included(source, work.folder)
    if order.setup:
        _say(f"setting up the worktree: {order.setup}")
        furnish.run_setup(order.setup, source, work.folder)


def _start(work: Work, source: Checkout, order: Order) -> None:
    require_merge_support(source)
    if order.snapshot and not source.resolve(f"{order.snapshot}^{{tree}}"):
        raise GitError("git has pruned the snapshot that it was to start from; retry the job")
    base = order.snapshot or snapshot.commit(source)
    _furnish(work, source, base, order)
    if order.setup:
        # What the setup wrote, such as a lock file, is not the job's work.
        base = work.commit("Set up the worktree")
    work.set_refs({"base": base})


def _restore(work: Work, source: Checkout, order: Order) -> None:
    """The user removed the folder of work that is being continued."""
    refs = work.refs()
    newest = [refs[f"jobs/{job}"] for job in work.jobs()[-1:]]
    _furnish(work, source, work.tip() or [*newest, refs["base"]][0], order)


def _take_over(work: Work, job: int) -> None:
    """Credit what is loose in the folder to the job that left it there."""
    for previous in work.jobs()[-1:]:
        work.collect(previous, commit_message(previous, "Unfinished work"))
    with locked(work.folder.root):
        work.set_refs({f"jobs/{job}": work.tip()})


def _notes(order: Order, user: Checkout, into: Work | None) -> str:
    notes = []
    for job, record in order.sees:
        try:
            notes.append(_note(job, Work.of(record, user), into))
        except WavedError as error:
            notes.append(f"The changes of job {job} could not be read: {error}")
    return "\n\n".join(filter(None, notes))


def _note(job: int, other: Work, into: Work | None) -> str:
    """Tell the agent what another job changed, having merged that `into` its own worktree."""
    head = other.collect(job, commit_message(job, "Later edits"))
    if head is None:
        return ""
    base = other.refs()["base"]
    patch, cut = changes.patch(other.repository, base, head, NOTE_PATCH_BYTES)
    if not patch:
        return ""
    where = f"They are on the git branch {other.branch}, not in your folder."
    if apply.is_applied(other, head):
        where = "They have since been applied to the user's checkout."
    elif into and into.repository.root == other.repository.root:
        if conflicts := apply.carry(into, other, head, f"Bring in the work of waved job {job}"):
            where += f" They conflict with it in: {', '.join(conflicts)}."
            _say(f"left out the work of job {job}, which conflicts in {', '.join(conflicts)}")
        else:
            where = "They are already in your folder."
    rest = f"\n[cut here; `git diff {base} {head}` shows all of it]\n" if cut else ""
    return f'Job {job} made these changes. {where}\n<changes job="{job}">\n{patch}{rest}</changes>'

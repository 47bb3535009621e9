"""Separates what waved has applied to a checkout from the user's own uncommitted content.

A path's baseline is HEAD's version with the applied changes in it, and none of the user's. The
baselines are kept in a file in the checkout's git directory, so that no push can carry them.
"""

from collections.abc import Mapping
from contextlib import suppress

from msgspec import DecodeError, Struct

from waved.core.files import replace_file
from waved.worktrees.blobs import BlobStore
from waved.worktrees.changes import Difference, Version
from waved.worktrees.git import Checkout
from waved_protocol import codec

FILE_NAME = "waved-applied"


class Baseline(Struct, frozen=True):
    committed: Version
    """HEAD's version when this was recorded. A commit that changes the path ends its validity."""
    version: Version


_decoder = codec.Decoder(dict[str, Baseline])


def load_baselines(
    checkout: Checkout, blobs: BlobStore, uncommitted: Mapping[str, Difference]
) -> dict[str, Baseline]:
    """The baselines that still hold. Without one, a path's content counts as the user's."""
    try:
        with open(checkout.git_path(FILE_NAME), "rb") as file:
            stored = _decoder.decode(file.read())
    except OSError, DecodeError:
        return {}
    return {
        path: baseline
        for path, baseline in stored.items()
        if path in uncommitted
        and baseline.committed == uncommitted[path].old
        # No ref names a baseline's blob, so git may have pruned it.
        and (
            baseline.version == uncommitted[path].new
            or blobs.find_content(baseline.version) is not None
        )
    }


def save_baselines(
    checkout: Checkout,
    blobs: BlobStore,
    uncommitted: Mapping[str, Difference],
    baselines: Mapping[str, Baseline],
    applied: list[Difference],
) -> None:
    """Add `applied` to the baselines. The other arguments describe the files before that."""
    updated = dict(baselines)
    earlier = {}
    for change in applied:
        committed = uncommitted.get(change.path, change).old
        earlier[change.path] = baselines.get(change.path) or Baseline(committed, committed)
    # A new file may be the renamed form of a removed one that held the user's content.
    removes_user_content = any(
        not change.new.exists and change.old != earlier[change.path].version for change in applied
    )
    for change in applied:
        baseline = earlier[change.path]
        if removes_user_content and not change.old.exists:
            continue
        if change.old == baseline.version or not change.new.exists:
            updated[change.path] = Baseline(baseline.committed, change.new)
        elif merged := blobs.merge_versions(change.old, baseline.version, change.new):
            updated[change.path] = Baseline(baseline.committed, merged)
    # Without the file, later applies only protect more than they need to.
    with suppress(OSError):
        replace_file(checkout.git_path(FILE_NAME), codec.encode(updated))

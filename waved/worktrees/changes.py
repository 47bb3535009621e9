"""What differs between two commits or trees, whatever the user's diff settings say."""

from msgspec import Struct

from waved.worktrees.git import Checkout, split_nul
from waved_protocol.messages.worktree_record import ChangeKind, FileChange

ABSENT = "000000"
SUBMODULE = "160000"
_KINDS: dict[str, ChangeKind] = {"A": "added", "D": "deleted", "R": "renamed"}


class Version(Struct, frozen=True):
    mode: str
    object_id: str

    @property
    def exists(self) -> bool:
        return self.mode != ABSENT

    @property
    def is_regular_file(self) -> bool:
        return self.mode.startswith("100")


class Difference(Struct, frozen=True):
    path: str
    old: Version
    new: Version

    @property
    def is_submodule(self) -> bool:
        return SUBMODULE in (self.old.mode, self.new.mode)


def differences(checkout: Checkout, old: str, new: str) -> list[Difference]:
    """Every path that differs. A rename is a deletion and an addition."""
    options = ("-r", "-z", "--ignore-submodules=none")
    return parse_differences(checkout.run("diff-tree", *options, old, new))


def parse_differences(raw_output: bytes) -> list[Difference]:
    fields = split_nul(raw_output)
    found = []
    for header, path in zip(fields[::2], fields[1::2], strict=True):
        old_mode, new_mode, old_id, new_id, _ = header[1:].split()
        found.append(Difference(path, Version(old_mode, old_id), Version(new_mode, new_id)))
    return found


def diffstat(checkout: Checkout, old: str, new: str) -> list[FileChange]:
    options = ("-r", "-z", "--find-renames", "--raw", "--numstat")
    fields = iter(split_nul(checkout.run("diff-tree", *options, old, new)))
    changes: dict[str, FileChange] = {}
    for field in fields:
        if field.startswith(":"):
            kind = _KINDS.get(field.split()[-1][0], "modified")
            old_path = next(fields) if kind == "renamed" else None
            path = next(fields)
            changes[path] = FileChange(path=path, kind=kind, old_path=old_path)
            continue
        insertions, deletions, path = field.split("\t", 2)
        if not path:
            _, path = next(fields), next(fields)
        if insertions != "-":
            changes[path].insertions, changes[path].deletions = int(insertions), int(deletions)
    return list(changes.values())


def patch(checkout: Checkout, old: str, new: str, limit: int) -> tuple[str, bool]:
    """A patch for reading, cut to `limit` bytes, and whether it was cut."""
    with checkout.start("diff-tree", "--patch", "--find-renames", old, new) as process:
        assert process.stdout
        text = process.stdout.read(limit + 1)
    return text[:limit].decode(errors="replace"), len(text) > limit

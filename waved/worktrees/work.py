"""One worktree and its branch, shared by a job and the jobs that continue it.

Git is the record of what exists, so nothing is lost when a driver or the daemon dies. Beside
the branch `waved/NAME`, these refs live under `refs/waved/NAME/`:

    base           what the work started from; written last, so it also marks a complete setup
    jobs/ID        the work as that job left it; the newest job owns the folder's loose edits
    carried/OTHER  the commit that brought in the work of the worktree OTHER, its second parent
    applied        the work as it was last applied
    applying       an apply in progress: its result, on top of the files that it found
    unresolved     an apply left conflict markers, so the branch may still be needed
    withheld       the applied part of its parent, whose other changes would destroy user content
    reverts/KEY    an agent's index, or carried work, that may show the snapshot being undone
"""

import os
import shutil
from contextlib import suppress

from msgspec import Struct

from waved.worktrees import snapshot
from waved.worktrees.changes import differences, diffstat
from waved.worktrees.git import Checkout, GitError, locked, split_nul
from waved_protocol.messages.worktree_record import FileChange, Worktree

BRANCH_PREFIX = "waved/"
REFS = "refs/waved"
REVERT_PREFIX = "reverts/"
COPIED_LIST = "waved-copied"


class Work(Struct, frozen=True):
    repository: Checkout
    folder: Checkout
    branch: str

    @classmethod
    def of(cls, record: Worktree, user: Checkout) -> Work:
        """`user` lends its environment."""
        assert record.repository
        repository = Checkout(record.repository, user.env, user.umask, is_git_dir=True)
        return cls(repository, user.at(record.path), record.branch)

    @property
    def name(self) -> str:
        return self.branch.removeprefix(BRANCH_PREFIX)

    @property
    def has_folder(self) -> bool:
        return os.path.exists(self.folder.path(".git"))

    @property
    def is_unlinked(self) -> bool:
        """Whether the folder is there without its `.git`, so that git cannot see its files."""
        return os.path.isdir(self.folder.root) and not self.has_folder

    def relink(self) -> None:
        """Put back the `.git` that a job deleted, as one does that empties its folder."""
        if self.is_unlinked:
            own = self.repository.path(f"worktrees/{os.path.basename(self.folder.root)}")
            with open(self.folder.path(".git"), "wb") as link:
                link.write(os.fsencode(f"gitdir: {own}\n"))

    def sibling(self, name: str) -> Work:
        """Another worktree of the same repository."""
        folder = self.folder.at(os.path.join(os.path.dirname(self.folder.root), name))
        return Work(self.repository, folder, BRANCH_PREFIX + name)

    def ref(self, key: str) -> str:
        return f"{REFS}/{self.name}/{key}"

    def refs(self) -> dict[str, str]:
        prefix = self.ref("")
        listed = self.repository.line("for-each-ref", "--format=%(refname) %(objectname)", prefix)
        return dict(line.removeprefix(prefix).split() for line in listed.splitlines())

    def set_refs(self, refs: dict[str, str | None]) -> None:
        self.repository.update_refs({self.ref(key): commit for key, commit in refs.items()})

    def jobs(self) -> list[int]:
        """The jobs that have run here, oldest first."""
        return sorted(int(key[5:]) for key in self.refs() if key.startswith("jobs/"))

    def tip(self) -> str | None:
        return self.repository.resolve(f"refs/heads/{self.branch}")

    def create(self, source: Checkout, commit: str) -> None:
        """Check `commit` out, in place of whatever an interrupted attempt left."""
        self._remove_folder()
        os.makedirs(os.path.dirname(self.folder.root), mode=0o700, exist_ok=True)
        # Git trips over a worktree that is half added or half removed.
        with locked(self.repository.root):
            source.run(
                "worktree", "add", "--no-checkout", "-B", self.branch, self.folder.root, commit
            )
        self.folder.run("reset", "--quiet", "--hard")

    def _write_tree(self, private: Checkout) -> str:
        # Copied files are often secrets: they stay out, whatever the job did to `.gitignore`.
        with suppress(FileNotFoundError), open(private.git_path(COPIED_LIST), "rb") as copied:
            private.run("update-index", "--force-remove", "-z", "--stdin", feed=copied.read())
        return private.line("write-tree")

    def peek(self, job: int) -> str | None:
        """A tree of the folder's files, if this job has begun to work on them."""
        if job not in self.jobs():
            return None
        with snapshot.staged(self.folder) as private:
            return self._write_tree(private)

    def commit(self, message: str, merged: str | None = None) -> str:
        """Commit the folder's files to the branch, after any commits that the agent made."""
        branch = f"refs/heads/{self.branch}"
        with snapshot.staged(self.folder) as private:
            tree = self._write_tree(private)
            lineage = [self.folder.resolve("HEAD"), self.tip(), merged]
            parents = list(dict.fromkeys(filter(None, lineage)))
            if len(parents) == 1 and self.folder.same_files(parents[0], tree):
                head = parents[0]
            else:
                head = self.folder.commit(tree, parents, message, own=False)
            if lineage[:2] != [head, head]:
                self.folder.update_refs({branch: head})
                self.folder.run("symbolic-ref", "HEAD", branch)
                # Not through git, which a killed agent's `index.lock` would stop.
                index = self.folder.git_path("index")
                os.replace(shutil.copy2(private.index, f"{index}.waved"), index)
        return head

    def collect(self, job: int, message: str) -> str | None:
        """The commit with an ended job's work, having committed what was loose in its folder."""
        if not self.has_folder:
            return self._collect(job, message)
        with locked(self.folder.root):
            return self._collect(job, message)

    def _collect(self, job: int, message: str) -> str | None:
        recorded = self.refs().get(f"jobs/{job}")
        if not recorded or job != self.jobs()[-1]:
            return recorded
        if self.has_folder:
            self._record_index(job)
            head = self.commit(message)
        else:
            head = self.tip() or recorded
        if head != recorded:
            self.set_refs({f"jobs/{job}": head})
        return head

    def _record_index(self, job: int) -> None:
        """`git checkout main -- FILE` leaves no other trace, once the file is edited again."""
        # An index with unmerged paths, or a HEAD with no commit, has no tree to compare.
        with suppress(GitError):
            if self.folder.run("diff-index", "--cached", "--name-only", "HEAD", "--"):
                with snapshot.private_index(self.folder, copied=True) as private:
                    commit = self.folder.commit(self._write_tree(private), ["HEAD"], "The index")
                self.set_refs({f"{REVERT_PREFIX}{self.name}-{job}-index": commit})

    def describe(self, record: Worktree, head: str) -> list[FileChange]:
        """Bring a job's record up to date, and return the changes that it counts."""
        refs = self.refs()
        changes = diffstat(self.repository, refs["base"], head)
        record.base, record.head, record.files = refs["base"], head, len(changes)
        record.insertions = sum(change.insertions or 0 for change in changes)
        record.deletions = sum(change.deletions or 0 for change in changes)
        return changes

    def inner_repositories(self, head: str) -> list[str]:
        """Submodules and other repositories in the folder whose changes no commit here holds."""
        changes = differences(self.repository, self.refs()["base"], head)
        paths = {change.path for change in changes if change.is_submodule}
        if self.has_folder:
            options = ("-z", "--name-only", "--ignore-submodules=none")
            dirty = split_nul(self.folder.run("diff-files", *options))
            paths.update(path for path in dirty if os.path.exists(self.folder.path(f"{path}/.git")))
            paths.update(snapshot.untracked_repositories(self.folder))
        return sorted(paths)

    def forget(self, job: int, discard: bool) -> None:
        """Drop one of several jobs, and with `discard` what it added to the work."""
        *earlier, newest = self.jobs()
        if discard and job == newest:
            previous = self.refs()[f"jobs/{earlier[-1]}"]
            if self.has_folder:
                self.folder.run("reset", "--quiet", "--hard", previous)
            self.repository.update_refs({f"refs/heads/{self.branch}": previous})
        self.set_refs({f"jobs/{job}": None})

    def remove(self) -> None:
        """Remove the folder, the branch and the refs. Safe to repeat."""
        self._remove_folder()
        with locked(self.repository.root):
            # Git keeps a branch that the user has checked out elsewhere, and so it should.
            self.repository.run("branch", "--delete", "--force", self.branch, accept=(0, 1))
        self.set_refs(dict.fromkeys(self.refs()))

    def _remove_folder(self) -> None:
        remove_tree(self.folder.root)
        with locked(self.repository.root):
            arguments = ("worktree", "remove", "--force", "--force", self.folder.root)
            self.repository.run(*arguments, accept=(0, 128))


def remove_tree(root: str) -> None:
    """Remove a worktree's files. Safe to repeat."""
    # Moved aside first, since a removal cut short would look like a job that deleted files.
    aside = f"{root}.removing"
    try:
        _delete(aside)
        if os.path.lexists(root):
            os.rename(root, aside)
            _delete(aside)
    except OSError as error:
        raise GitError(f"cannot remove {error.filename}: {error.strerror}") from None


def _delete(root: str) -> None:
    """Also the read-only folders that build tools leave."""
    for folder, names, _ in os.walk(root):
        for path in (os.path.join(folder, name) for name in names):
            if not os.path.islink(path):
                os.chmod(path, 0o700)
    with suppress(FileNotFoundError):
        shutil.rmtree(root)

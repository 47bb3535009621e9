"""The work of one job, looked at from outside its driver. Everything here blocks."""

import os

from msgspec import Struct

from waved.worktrees import changes
from waved.worktrees.apply import ApplyOptions, Result, apply, is_applied, is_safe_elsewhere
from waved.worktrees.driver import commit_message
from waved.worktrees.git import Checkout, GitError
from waved.worktrees.work import Work, remove_tree
from waved_protocol.errors import WavedError
from waved_protocol.messages.worktree_record import FileChange, Worktree
from waved_protocol.messages.worktrees import Applied, Apply, Changes

NAMED_PATHS = 10


class JobWork(Struct, frozen=True, kw_only=True):
    job: int
    title: str
    ended: bool
    record: Worktree
    """A copy, which the methods bring up to date."""
    source: Checkout

    @property
    def work(self) -> Work:
        if not self.record.repository:
            raise self._not_begun()
        if not os.path.isdir(self.record.repository):
            raise GitError(f"the repository of job {self.job} is gone: {self.record.repository}")
        return Work.of(self.record, self.source)

    def _not_begun(self) -> WavedError:
        state = "ended before it began" if self.ended else "has not yet begun"
        return WavedError("conflict", f"job {self.job} {state} to work in its worktree")

    def _collect(self) -> str | None:
        return self.work.collect(self.job, commit_message(self.job, self.title))

    def look(self) -> tuple[str, list[FileChange]]:
        """Its commit, or for a job that is still at work a tree, and what that changes."""
        work = self.work
        head = self._collect() if self.ended else work.peek(self.job)
        if head is None:
            raise self._not_begun()
        self.record.applied = self.ended and is_applied(work, head)
        return head, work.describe(self.record, head)

    def diff(self, limit: int) -> Changes:
        head, files = self.look()
        repository, base = self.work.repository, self.record.base
        assert base
        patch, cut = changes.patch(repository, base, head, limit) if limit else ("", bool(files))
        return Changes(
            job=self.job,
            branch=self.record.branch,
            repository=repository.root,
            base=base,
            head=head,
            files=files,
            patch=patch,
            patch_cut=cut,
        )

    def apply(self, request: Apply, backup_directory: str) -> Applied:
        if not self.ended:
            raise WavedError("conflict", f"job {self.job} has not ended; wait for it, or cancel it")
        head, _ = self.look()
        work, target = self.work, self._target(request.into)
        options = ApplyOptions(
            again=request.again,
            markers=request.markers,
            discard_local=request.discard_local,
            backup_directory=backup_directory,
        )
        result = apply(work, head, target, options)
        passed_over = self.record.applied and not request.again
        self.record.applied = is_applied(work, head)
        left = work.inner_repositories(head)
        message = self._explain(result, target.root, passed_over)
        if result.replaced_uncommitted:
            message += f"; the files as they were are saved in {result.backup}"
        if result.withheld:
            message += (
                f"\nin {_named(result.withheld)}, left out the changes that would delete or "
                f"revert content that exists only in {target.root}\n"
                f"next: `wavectl apply {self.job} --discard-local` applies those too"
            )
        if left:
            message += f"\nchanges inside {_named(left)} are not applied; see {self.record.path}"
        return Applied(
            job=self.job,
            outcome=result.outcome,
            branch=work.branch,
            into=target.root,
            files=result.files,
            conflicts=result.conflicts,
            left=left,
            withheld=result.withheld,
            backup=result.backup,
            message=message,
        )

    def _target(self, into: str | None) -> Checkout:
        if into is None:
            if os.path.exists(self.source.path(".git")):
                return self.source
            gone = f"{self.source.root}, which job {self.job} came from, is gone"
            raise WavedError("not_found", f"{gone}; name another checkout with --into")
        if not os.path.isabs(into) or not os.path.isdir(into):
            raise WavedError("bad_request", f"{into} is not the absolute path of a folder")
        target = Checkout.find(into, self.source.env, self.source.umask)
        if target is None or target.common_dir() != self.record.repository:
            raise WavedError("bad_request", f"{into} is no checkout of {self.record.repository}")
        if target.root == self.record.path:
            raise WavedError("bad_request", f"{into} is the worktree of job {self.job} itself")
        return target

    def _explain(self, result: Result, into: str, passed_over: bool) -> str:
        job, branch, conflicts = self.job, self.record.branch, _named(result.conflicts)
        return {
            "applied": f"applied job {job} to {into}",
            "already_applied": f"job {job} was applied before; --again applies it anew"
            if passed_over
            else f"{into} already holds the work of job {job}",
            "partial": f"applied only part of job {job} to {into}"
            if result.files
            else f"nothing more of job {job} was applied to {into}",
            "unchanged": f"job {job} changed nothing, so there is nothing to apply",
            "marked": f"applied job {job} to {into}, with conflicts to resolve in {conflicts}; "
            f"its own versions are on the branch {branch}",
            "conflict": f"job {job} conflicts with {into} in {conflicts}; nothing was changed\n"
            f"its work is on the branch {branch}\n"
            f"next: `wavectl apply {job} --markers` applies it with conflict markers, "
            f"or `git restore --source {branch} -- FILE` takes its version of a file",
            "obstructed": f"job {job} would overwrite {conflicts} in {into}, which git ignores; "
            f"nothing was changed\nits work is on the branch {branch}\n"
            f"next: move that out of the way, and run `wavectl apply {job}` again",
        }["obstructed" if result.obstructed else result.outcome]

    def release(self, force: bool) -> str | None:
        """Remove the worktree, or this job's share of it; or else say why it must be kept."""
        try:
            return self._release(force)
        except GitError as error:
            if not force and os.path.exists(self.record.path):
                return f"cannot tell whether its work is safe ({error}); --force removes it"
            if not force and os.path.isdir(self.record.repository or ""):
                return f"cannot remove its branch ({error}); --force leaves that behind"
            remove_tree(self.record.path)
            return None

    def _release(self, force: bool) -> str | None:
        work = self.work
        head = self._collect()
        reason = head and self._at_risk(head)
        if reason and not force:
            return f"{reason}; `wavectl clean --force {self.job}` discards it"
        if not set(work.jobs()) - {self.job}:
            work.remove()
        elif head:
            work.forget(self.job, discard=bool(reason))
        return None

    def _at_risk(self, head: str) -> str | None:
        work = self.work
        is_partial = "withheld" in work.refs() and not is_applied(work, head)
        if is_partial or not is_safe_elsewhere(work, head, self.source):
            work.describe(self.record, head)
            return f"its work on {work.branch} has not been applied (`wavectl apply {self.job}`)"
        if work.is_unlinked:
            return f"{self.record.path} has lost its .git, so its files may be the only copy"
        if "unresolved" in work.refs():
            return f"it was applied with conflicts, so {work.branch} may still be needed"
        if inner := work.inner_repositories(head):
            return f"its work inside {_named(inner)} is only in {self.record.path}"
        return None


def _named(paths: list[str]) -> str:
    more = f" and {len(paths) - NAMED_PATHS} more" if len(paths) > NAMED_PATHS else ""
    return ", ".join(paths[:NAMED_PATHS]) + more

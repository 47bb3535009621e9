import os
import shutil
from pathlib import Path

import pytest

from tests.worktrees.repositories import (
    LINES,
    Task,
    commit_all,
    contents,
    edit,
    git,
    make_repository,
    write,
)
from waved.worktrees.inspection import JobWork
from waved_protocol.errors import WavedError


def changed(task):
    return git(task.source.root, "diff", "--name-only", task.record.base, task.record.head).split()


def test_job_sees_uncommitted_work_in_the_callers_subfolder_and_commits_only_its_own(repo):
    write(repo, {"src/draft.txt": "draft"})
    before = contents(repo)
    task = Task(repo, title="Add c", subfolder="src")
    with task.running() as place:
        assert os.getcwd() == os.environ["PWD"] == place.folder == str(task.path / "src")
        assert Path("draft.txt").read_text() == "draft"
        write(".", {"c.txt": "c\n"})

    assert changed(task) == ["src/c.txt"]
    assert (task.record.files, task.record.insertions, task.record.deletions) == (1, 1, 0)
    assert git(repo, "log", "-1", "--format=%s by %an", "waved/1") == "Add c by waved"
    assert git(task.path, "status", "--porcelain") == ""
    assert contents(repo) == before


def test_repository_without_a_commit(tmp_path, repo):
    unborn = make_repository(tmp_path / "unborn")
    write(unborn, {"a.txt": LINES})
    assert Task(unborn).edits("line 1", "one").apply().outcome == "applied"
    assert (unborn / "a.txt").read_text().startswith("one\n")


def test_caller_in_a_linked_worktree_gets_the_work_there(repo):
    linked = repo.parent / "linked"
    git(repo, "worktree", "add", "--quiet", linked)
    Task(linked).writes({"new.txt": "new"}).apply()
    assert (linked / "new.txt").exists()
    assert not (repo / "new.txt").exists()


def test_hooks_and_signing_stay_out_and_the_users_identity_is_used(repo):
    for hook in ("pre-commit", "post-checkout", "reference-transaction", "post-index-change"):
        write(repo, {f".git/hooks/{hook}": f"#!/bin/sh\ntouch {repo}/hook-ran; exit 1\n"})
        (repo / ".git/hooks" / hook).chmod(0o755)
    settings = "[commit]\ngpgSign=true\n[gpg]\nprogram=false\n[user]\nname=Me\nemail=me@localhost\n"
    write(repo, {".git/config": (repo / ".git/config").read_text() + settings})

    assert Task(repo).writes({"new.txt": "new"}).apply().outcome == "applied"
    assert git(repo, "log", "-1", "--format=%an", "waved/1") == "Me"
    assert not (repo / "hook-ran").exists()


def test_included_files_are_copied_and_never_committed(repo):
    include = "\ufeffsecret.env\r\n:odd.env\r\nbuild/\r\na.txt\r\n"
    ignored = {"secret.env": "key", ":odd.env": "odd", "other.env": "no", "build/deep/x": "x"}
    write(repo, {".worktreeinclude": include, **ignored})
    task = Task(repo)
    with task.running():
        assert {name for name in ignored if Path(name).exists()} == set(ignored) - {"other.env"}
        write(".", {".gitignore": ""})
    assert changed(task) == [".gitignore"]


def test_setup_runs_once_and_what_it_writes_is_not_the_jobs_work(repo, capfd):
    task = Task(repo, setup='echo "$WAVED_SOURCE" >> lock; echo installing')
    task.writes({"one": "1"}).writes({"two": "2"})
    assert (task.path / "lock").read_text() == f"{repo}\n"
    assert changed(task) == ["one", "two"]
    out, err = capfd.readouterr()
    assert out == ""
    assert "\ninstalling\n" in err


def test_failed_setup_fails_the_job_and_the_next_attempt_starts_clean(repo):
    task = Task(repo, setup="touch half; exit 3")
    with pytest.raises(WavedError, match="setup exited with 3"):
        task.writes({})
    task.order = {}
    task.writes({"new.txt": "new"})
    assert not (task.path / "half").exists()


def test_agent_that_commits_switches_branch_and_leaves_a_lock_loses_nothing(repo):
    task = Task(repo)
    with task.running():
        write(".", {"first": "1"})
        commit_all(".")
        git(".", "switch", "--quiet", "--detach")
        write(".", {"second": "2"})
        commit_all(".")
        write(".", {"third": "3", git(".", "rev-parse", "--git-path", "index.lock"): ""})
    assert changed(task) == ["first", "second", "third"]
    assert git(repo, "rev-parse", "waved/1") == task.record.head


def test_work_is_committed_when_the_job_fails(repo):
    task = Task(repo)
    with pytest.raises(SystemExit), task.running():
        write(".", {"half": "done"})
        raise SystemExit
    assert changed(task) == ["half"]


def test_job_that_deletes_its_git_file_keeps_its_work(repo):
    task = Task(repo)
    with task.running():
        os.unlink(".git")
        write(".", {"new.txt": "new"})
    assert changed(task) == ["new.txt"]


@pytest.mark.parametrize("reinitialised", [False, True])
def test_folder_that_git_cannot_see_into_is_removed_only_by_force(repo, reinitialised):
    task = Task(repo).writes({})
    write(task.path, {"only-copy": "work"})
    (task.path / ".git").unlink()
    if reinitialised:
        git(task.path, "init", "--quiet")
    work = JobWork(job=1, title="", ended=True, record=task.record, source=task.source)

    assert "--force" in work.release(force=False)
    assert (task.path / "only-copy").exists()
    assert work.release(force=True) is None
    assert not list(task.path.parent.iterdir())


def test_job_that_continues_in_a_folder_without_its_git_file_keeps_what_is_there(repo):
    task = Task(repo).writes({})
    write(task.path, {"only-copy": "work"})
    (task.path / ".git").unlink()
    task.edits("line 1", "one", job=2).apply()
    assert (repo / "only-copy").read_text() == "work"


def test_removed_folder_comes_back_for_a_job_that_continues(repo):
    task = Task(repo).edits("line 1", "one")
    shutil.rmtree(task.path)
    task.edits("one", "uno", job=2).apply()
    assert (repo / "a.txt").read_text().startswith("uno\n")


@pytest.mark.slow
def test_submodule_is_there_and_changes_inside_it_are_reported(repo):
    library = make_repository(repo.parent / "library", {"lib.txt": "lib"})
    git(repo, "-c", "protocol.file.allow=always", "submodule", "--quiet", "add", library, "lib")
    task = Task(repo)
    with task.running():
        assert Path("lib/lib.txt").read_text() == "lib"
    assert task.work.inner_repositories(task.record.head) == []

    task.writes({"lib/loose.txt": "loose"})
    assert task.work.inner_repositories(task.record.head) == ["lib"]

    commit_all(task.path / "lib")
    result = task.writes({"new.txt": "new"}).apply()
    assert [change.path for change in result.files] == ["new.txt"]
    assert task.work.inner_repositories(task.record.head) == ["lib"]


def test_job_starts_with_the_work_that_it_is_told_about(repo):
    first, rival = Task(repo).edits("line 1", "one"), Task(repo, 2).edits("line 1", "uno")
    with Task(repo, 3, sees=[(1, first.record), (2, rival.record)]).running() as place:
        assert Path("a.txt").read_text().startswith("one\n")
    assert "Job 1 made these changes. They are already in your folder." in place.notes
    assert "They conflict with it in: a.txt" in place.notes
    assert "+uno\n" in place.notes


@pytest.mark.parametrize("earlier_first", [True, False])
@pytest.mark.slow
def test_work_that_builds_on_other_work_applies_in_either_order(repo, earlier_first):
    first = Task(repo).edits("line 1", "one")
    edit(repo / "a.txt", "line 20", "mine")
    second = Task(repo, 2, sees=[(1, first.record)]).edits("one", "uno")

    if earlier_first:
        assert [first.apply().outcome, second.apply().outcome] == ["applied", "applied"]
    else:
        assert [second.apply().outcome, first.apply().outcome] == ["applied", "already_applied"]
    expected = LINES.replace("line 1\n", "uno\n").replace("line 20", "mine")
    assert (repo / "a.txt").read_text() == expected

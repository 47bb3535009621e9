import itertools
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.worktrees.repositories import LINES, Task, commit_all, contents, edit, git, write
from waved.worktrees.apply import is_safe_elsewhere
from waved.worktrees.git import GitError

ODD_NAMES = ["-rf", "a b\nc", 'q"\\*', ":(top)x", "é\udcff"]


def change_everything(task):
    with task.running():
        edit("a.txt", "line 1", "one")
        os.chmod("a.txt", 0o755)
        shutil.rmtree("src")
        write(".", {"src": "now a file", "deep/er/binary": "\0\udcff\r\n"})
        os.symlink("nowhere", "link")
    return task


def test_every_kind_of_change_arrives_and_the_index_is_left_alone(repo):
    task = change_everything(Task(repo)).writes(dict.fromkeys(ODD_NAMES, "odd"))
    index = (repo / ".git/index").read_bytes()
    assert task.apply().outcome == "applied"
    assert contents(repo) == contents(task.path)
    assert (repo / ".git/index").read_bytes() == index


def test_file_becomes_a_folder_and_emptied_folders_go(repo):
    task = Task(repo)
    with task.running():
        os.rename("a.txt", "moved")
        os.renames("src/b.txt", "a.txt/b.txt")
    task.apply()
    assert contents(repo) == contents(task.path)
    assert not (repo / "src").exists()


def test_work_merges_with_later_edits_and_follows_a_rename(repo):
    task = Task(repo).edits("line 1", "one")
    edit(repo / "a.txt", "line 20", "mine")
    (repo / "a.txt").rename(repo / "renamed.txt")
    (repo / "renamed.txt").chmod(0o600)
    task.apply()
    expected = LINES.replace("line 1\n", "one\n").replace("line 20", "mine")
    assert contents(repo)["renamed.txt"] == (0o100600, expected.encode())


def test_conflict_changes_nothing_unless_markers_are_asked_for(repo):
    task = Task(repo).edits("line 1", "theirs").writes({"new.txt": "new"})
    edit(repo / "a.txt", "line 1", "mine")
    before = contents(repo)

    result = task.apply()
    assert (result.outcome, result.conflicts) == ("conflict", ["a.txt"])
    assert contents(repo) == before

    assert task.apply(markers=True).outcome == "marked"
    assert "mine\n=======\ntheirs\n" in (repo / "a.txt").read_text()
    assert (repo / "new.txt").exists()


@pytest.mark.parametrize(
    ("mine", "theirs", "conflict"),
    [("x.env", "x.env", "x.env"), ("x.env", "x.env/y", "x.env"), ("build/x", "build", "build/x")],
)
def test_ignored_file_is_never_overwritten(repo, mine, theirs, conflict):
    task = Task(repo).writes({".gitignore": "", theirs: "theirs"})
    write(repo, {mine: "mine"})
    before = contents(repo)
    assert task.apply().conflicts == [conflict]
    assert contents(repo) == before


def test_nothing_is_written_through_an_ignored_link(repo, tmp_path):
    task = Task(repo).writes({".gitignore": "", "out.env/file": "theirs"})
    (repo / "out.env").symlink_to(tmp_path)
    assert task.apply().conflicts == ["out.env"]
    assert not (tmp_path / "file").exists()


@pytest.mark.parametrize("flag", ["--assume-unchanged", "--skip-worktree"])
def test_edits_that_git_overlooks_survive(repo, flag):
    git(repo, "update-index", flag, "a.txt")
    edit(repo / "a.txt", "line 20", "mine")
    Task(repo).edits("line 1", "one").apply()
    lines = (repo / "a.txt").read_text().splitlines()
    assert (lines[0], lines[-1]) == ("one", "mine")


@pytest.mark.slow
def test_sparse_checkout_and_line_ending_rules_are_respected(repo):
    write(repo, {".gitattributes": "*.bat text eol=crlf\n", "far/away": "far"})
    commit_all(repo)
    git(repo, "sparse-checkout", "set", "--sparse-index", "src")
    result = Task(repo).writes({"src/run.bat": "one\n"}).apply()
    assert [change.path for change in result.files] == ["src/run.bat"]
    assert (repo / "src/run.bat").read_bytes() == b"one\r\n"


def test_second_apply_does_nothing_unless_asked_again(repo):
    task = Task(repo).edits("line 1", "one")
    task.apply()
    git(repo, "checkout", "--quiet", ".")
    assert task.apply().outcome == "already_applied"
    assert (repo / "a.txt").read_text() == LINES
    assert task.apply(again=True).outcome == "applied"


def test_continued_work_applies_on_top_of_its_applied_beginning(repo):
    task = Task(repo).edits("line 1", "one")
    task.apply()
    assert task.edits("one", "uno", job=2).apply().outcome == "applied"
    assert (repo / "a.txt").read_text().startswith("uno\n")


def fail_rename_number(patch, number, failure):
    calls = itertools.count()
    real = os.replace

    def rename(old, new):
        if next(calls) == number:
            failure()
        real(old, new)

    patch.setattr(os, "rename", rename)
    patch.setattr(os, "replace", rename)


@pytest.mark.slow
def test_failure_at_any_write_changes_nothing(repo, monkeypatch):
    def full_disk():
        raise OSError(28, "No space left on device")

    task = change_everything(Task(repo))
    before = contents(repo), sorted(os.listdir(repo))
    for number in range(6):
        with monkeypatch.context() as patch, pytest.raises(GitError, match="nothing was changed"):
            fail_rename_number(patch, number, full_disk)
            task.apply()
        assert (contents(repo), sorted(os.listdir(repo))) == before


@pytest.mark.parametrize("number", [1, 4])
def test_apply_that_is_killed_is_finished_by_the_next(repo, monkeypatch, number):
    task = change_everything(Task(repo))
    if not (child := os.fork()):
        try:
            fail_rename_number(monkeypatch, number, lambda: os._exit(9))
            task.apply()
        finally:
            os._exit(0)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 9

    assert task.apply().outcome == "applied"
    assert contents(repo) == contents(task.path)


@pytest.mark.slow
def test_many_applies_at_once_all_arrive(repo):
    tasks = [Task(repo, n).edits(f"line {n}", f"job {n}") for n in (1, 6, 11, 16)]
    with ThreadPoolExecutor(len(tasks)) as pool:
        assert {result.outcome for result in pool.map(Task.apply, tasks)} == {"applied"}
    assert (repo / "a.txt").read_text().count("job") == len(tasks)


@pytest.mark.parametrize(
    "by_hand", [["merge", "--quiet", "waved/1"], ["restore", "--source=waved/1", "a.txt"]]
)
def test_work_brought_back_by_hand_counts_as_safe(repo, by_hand):
    task = Task(repo).edits("line 1", "one")
    assert not is_safe_elsewhere(task.work, task.record.head, task.source)
    git(repo, *by_hand)
    assert is_safe_elsewhere(task.work, task.record.head, task.source)


def test_removal_leaves_no_trace(repo):
    before = git(repo, "show-ref"), git(repo, "worktree", "list")
    task = Task(repo).writes({"build/cache/x": "x"})
    Path(task.path, "build/cache").chmod(0o500)
    task.work.remove()
    task.work.remove()
    assert (git(repo, "show-ref"), git(repo, "worktree", "list")) == before
    assert not task.path.exists()

import os
from pathlib import Path

from tests.worktrees.repositories import ENV, commit_all, contents, git, make_repository, write
from waved.worktrees import changes, snapshot
from waved.worktrees.git import Checkout


def names(repo, commit):
    return git(repo, "ls-tree", "-r", "--name-only", commit).split()


def test_snapshot_holds_uncommitted_work_and_touches_nothing(repo):
    write(repo, {"staged.txt": "one", "new.txt": "new", "secret.env": "key"})
    git(repo, "add", "staged.txt")
    write(repo, {"staged.txt": "two"})
    (repo / "a.txt").unlink()
    before = contents(repo), (repo / ".git/index").read_bytes(), git(repo, "show-ref")

    commit = snapshot.commit(Checkout.find(str(repo / "src"), ENV))

    assert names(repo, commit) == [".gitignore", "new.txt", "src/b.txt", "staged.txt"]
    assert git(repo, "show", f"{commit}:staged.txt") == "two"
    assert (contents(repo), (repo / ".git/index").read_bytes(), git(repo, "show-ref")) == before


def test_snapshot_of_a_clean_checkout_is_its_head(repo):
    assert snapshot.commit(Checkout(str(repo), ENV)) == git(repo, "rev-parse", "HEAD")


def test_edit_that_keeps_size_and_time_is_seen(repo):
    path = repo / "src/b.txt"
    git(repo, "config", "core.trustctime", "false")
    os.utime(path, (1e9, 1e9))
    git(repo, "add", "--all")
    path.write_text("c\n")
    for same_instant in (path, repo / ".git/index"):
        os.utime(same_instant, (1e9, 1e9))
    assert git(repo, "show", f"{snapshot.tree(Checkout(str(repo), ENV))}:src/b.txt") == "c"


def test_locked_index_and_a_git_hooks_variables_do_not_matter(repo, tmp_path):
    write(repo, {".git/index.lock": "", "new.txt": "new"})
    env = {**ENV, "GIT_DIR": str(tmp_path), "GIT_INDEX_FILE": str(tmp_path / "index")}
    assert "new.txt" in names(repo, snapshot.commit(Checkout(str(repo), env)))
    assert not (tmp_path / "index").exists()


def test_inner_repository_without_a_commit_is_left_out(repo):
    make_repository(repo / "inner")
    write(repo, {"inner/x": "x", "new.txt": "new"})
    tree = snapshot.tree(Checkout(str(repo), ENV))
    assert names(repo, tree) == [".gitignore", "a.txt", "new.txt", "src/b.txt"]


def test_folder_outside_git_has_no_checkout(tmp_path):
    assert Checkout.find(str(tmp_path), ENV) is None


def test_diffstat_names_every_kind_of_change(repo):
    (repo / "a.txt").rename(repo / ":moved\tfile")
    (repo / "src/b.txt").unlink()
    write(repo, {"image": "\0\1", ".gitignore": "*.env\none\ntwo\n"})
    commit_all(repo)
    checkout = Checkout(str(repo), ENV)

    found = changes.diffstat(checkout, "HEAD^", "HEAD")

    assert [(it.path, it.kind, it.old_path, it.insertions, it.deletions) for it in found] == [
        (".gitignore", "modified", None, 2, 1),
        (":moved\tfile", "renamed", "a.txt", 0, 0),
        ("image", "added", None, None, None),
        ("src/b.txt", "deleted", None, 0, 1),
    ]
    assert changes.patch(checkout, "HEAD^", "HEAD", 10) == ("diff --git", True)


def test_index_of_a_killed_process_is_removed_and_one_in_use_is_not(repo, tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    checkout = Checkout(str(repo), ENV)
    with snapshot.staged(checkout) as in_use:
        reader, writer = os.pipe()
        if not (child := os.fork()):
            try:
                with snapshot.staged(checkout) as private:
                    os.write(writer, os.fsencode(private.index))
                    os._exit(0)
            finally:
                os._exit(1)
        os.waitpid(child, 0)
        os.close(writer)
        with open(reader) as told:
            left = Path(told.read())
        assert left.is_file()
        snapshot.tree(checkout)
        assert not left.parent.exists()
        assert Path(in_use.index).is_file()
    assert not Path(in_use.index).parent.exists()

import shlex

import pytest

from tests.worktrees.scripted import await_file, delegate, finished, held, script


def child(text, *options):
    """Shell text that delegates from inside a job, and fails that job if the child fails."""
    words = ["wavectl", "delegate", "--agent", "sh", "--prompt", script(text), *map(str, options)]
    return f"{shlex.join(words)} </dev/null || exit 1"


def test_second_editor_of_a_checkout_waits_and_list_says_why(box, repo, tmp_path):
    first = delegate(box, repo, f"{await_file(tmp_path / 'go')}; touch first")
    second = delegate(box, repo / "src", "test -e ../first || exit 1")
    assert held(box, second) == f"job {first} is editing {repo}"
    assert f"job {first} is editing" in box.wavectl("list", second).stdout

    for options in ({"shared": True}, {"access": "read"}, {"worktree": True}):
        finished(box, repo, "true", **options)
    assert box.wait(box.submit("true", cwd=str(repo))).state == "succeeded"

    (tmp_path / "go").touch()
    assert box.wait(second).state == "succeeded"


def test_folder_outside_git_covers_what_is_under_it_and_not_its_neighbours(box, repo, tmp_path):
    outer, neighbour = tmp_path / "plain", tmp_path / "plain2"
    (outer / "inner").mkdir(parents=True)
    neighbour.mkdir()
    (tmp_path / "link").symlink_to(outer / "inner")
    first = delegate(box, outer, await_file(tmp_path / "go"))
    second = delegate(box, tmp_path / "link", "true")
    held(box, second)
    finished(box, neighbour, "true")
    box.client.cancel(first)
    assert box.wait(second).state == "succeeded"


def test_descendants_run_while_their_parent_has_the_checkout(box, repo):
    finished(box, repo, child(child("touch grandchild")))
    assert (repo / "grandchild").exists()


def test_parents_that_wait_for_children_in_each_others_folders_both_end(box, tmp_path):
    folders = [tmp_path / "x", tmp_path / "y"]
    jobs = []
    for own, other in (folders, folders[::-1]):
        own.mkdir()
        text = f"touch up; {await_file(other / 'up')}; {child('true', '--cwd', other)}"
        jobs.append(delegate(box, own, text))
    assert [box.wait(job).state for job in jobs] == ["succeeded"] * 2


def test_child_may_come_after_a_job_that_waits_for_its_parent(box, repo, tmp_path):
    parent = delegate(box, repo, f"{await_file(tmp_path / 'go')}; . {tmp_path}/next")
    outsider = delegate(box, repo, "true")
    held(box, outsider)
    (tmp_path / "next").write_text(child("true", "--after", outsider))
    (tmp_path / "go").touch()
    assert box.wait(parent).state == "succeeded"


@pytest.mark.slow
def test_turn_outlasts_the_daemon(box, repo, tmp_path):
    delegate(box, repo, f"{await_file(tmp_path / 'go')}; touch first")
    second = delegate(box, repo, "test -e first || exit 1")
    held(box, second)
    box.restart()
    held(box, second)
    (tmp_path / "go").touch()
    assert box.wait(second).state == "succeeded"

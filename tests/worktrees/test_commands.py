import os
import shutil
import signal
from pathlib import Path

import psutil
import pytest

from tests.support.waiting import pid_in, until
from tests.worktrees.repositories import contents, edit, git, write
from tests.worktrees.scripted import CONFIG, await_file, delegate, finished, script
from waved_protocol.errors import WavedError
from waved_protocol.messages.jobs import Clean, Retry, SetQueue
from waved_protocol.messages.worktrees import Apply, Diff


def changed(box, job):
    return [change.path for change in box.client.call(Diff(job=job)).files]


def clean(box, *jobs, force=False):
    return box.client.call(Clean(jobs=list(jobs), force=force))


def test_delegate_diff_apply_clean(box, repo):
    untouched = git(repo, "show-ref"), git(repo, "worktree", "list")
    prompt = script("echo more >> b.txt; printf '\\0\\377' > binary")
    arguments = ("delegate", "--agent", "sh", "--worktree", "--label", "one", "--prompt", prompt)
    result = box.wavectl(*arguments, cwd=repo / "src", check=0)
    job = box.json("list", "--label", "one", "--json")[0]["id"]
    assert result.stdout == "done\n"
    assert f"`wavectl apply {job}`" in result.stderr
    assert git(repo, "status", "--porcelain") == ""

    patch = repo.parent / "patch"
    patch.write_bytes(box.wavectl("diff", job, text=False, check=0).stdout)
    assert git(repo, "apply", "--check", "--numstat", patch) == "1\t0\tsrc/b.txt\n-\t-\tsrc/binary"
    assert "1 file changed" in box.wavectl("diff", job, "--stat", "--", "src/b.txt").stdout
    assert "has not been applied" in box.wavectl("clean", job, check=1).stderr

    assert "M src/b.txt (+1 -0)" in box.wavectl("apply", "--label", "one", check=0).stdout
    assert (repo / "src/binary").read_bytes() == b"\0\xff"
    assert box.client.show(job).delegation.worktree.applied
    assert box.events("job_applied", job=job)[0]["outcome"] == "applied"

    assert clean(box, job).removed == [job]
    assert (git(repo, "show-ref"), git(repo, "worktree", "list")) == untouched


def test_conflict_names_the_branch_and_a_next_step_that_works(box, repo):
    job = finished(box, repo, "sed -i.bak 1s/line/job/ a.txt", worktree=True)
    branch = job.delegation.worktree.branch
    edit(repo / "a.txt", "line 1", "mine")
    before = contents(repo)

    said = box.wavectl("apply", job.id, check=1).stderr
    assert f"{repo} in a.txt; nothing was changed" in said
    assert f"git restore --source {branch} -- FILE" in said
    assert contents(repo) == before

    git(repo, "restore", "--source", branch, "--", "a.txt")
    assert box.client.call(Apply(job=job.id)).outcome == "applied"


def test_queued_job_starts_from_the_files_at_submission_unless_it_comes_after_another(box, repo):
    box.client.call(SetQueue(queue="later", paused=True))
    write(repo, {"note": "submitted\n"})
    first = delegate(box, repo, "cat note", worktree=True, queue="later")
    second = delegate(box, repo, "cat note", worktree=True, after=[first])
    with pytest.raises(WavedError, match="has not yet begun"):
        changed(box, first)
    write(repo, {"note": "changed\n"})
    box.client.call(SetQueue(queue="later", paused=False))
    box.wait(second)
    answers = [box.client.output(job).split()[0] for job in (first, second)]
    assert answers == [b"submitted", b"changed"]


@pytest.mark.parametrize("ending", ["cancelled", "lost"])
def test_interrupted_work_is_kept_and_a_retry_continues_it(box, repo, tmp_path, ending):
    first_time = f"touch half; echo $PPID > {tmp_path}/driver; sleep 600"
    job = delegate(
        box, repo, f"if test -e half; then touch whole; else {first_time}; fi", worktree=True
    )
    driver = psutil.Process(pid_in(tmp_path / "driver"))
    assert changed(box, job) == ["half"]
    with pytest.raises(WavedError, match="has not ended"):
        box.client.call(Apply(job=job))
    if ending == "lost":
        driver.parent().send_signal(signal.SIGKILL)
    else:
        box.client.cancel(job)
    assert box.wait(job).state == ending
    until(lambda: box.client.show(job).delegation.worktree.files == 1, "the commit")

    retry = box.wait(box.client.call(Retry(job=job, env=box.env)).id)
    assert (changed(box, job), changed(box, retry.id)) == (["half"], ["half", "whole"])

    assert clean(box, retry.id, force=True).removed == [retry.id]
    assert changed(box, job) == ["half"]
    assert list(clean(box, job).kept) == [job]


@pytest.mark.slow
def test_retry_of_a_success_gets_a_new_worktree(box, repo):
    first = finished(box, repo, "test -e new && exit 1; touch new", worktree=True)
    second = box.wait(box.client.call(Retry(job=first.id, env=box.env)).id)
    assert second.state == "succeeded"
    assert second.delegation.worktree.branch != first.delegation.worktree.branch


def test_job_with_another_builds_on_its_work(box, repo):
    first = delegate(box, repo, "echo one > new", worktree=True)
    second = finished(box, repo, "echo two >> new", worktree=True, with_jobs=[first])
    box.client.call(Apply(job=second.id))
    assert (repo / "new").read_text() == "one\ntwo\n"
    assert clean(box, first, second.id).kept == {}


def test_edits_made_in_the_worktree_after_an_apply_are_not_cleaned_away(box, repo):
    job = finished(box, repo, "touch new", worktree=True)
    folder = Path(job.delegation.worktree.path)
    box.client.call(Apply(job=job.id))
    write(folder, {"by-hand": "mine"})
    assert list(clean(box, job.id).kept) == [job.id]
    assert clean(box, job.id, force=True).removed == [job.id]
    assert not folder.exists()


def test_worktree_whose_repository_is_gone_is_kept_unless_forced(box, repo):
    job = finished(box, repo, "touch new", worktree=True)
    shutil.rmtree(repo)
    assert "is gone" in clean(box, job.id).kept[job.id]
    assert clean(box, job.id, force=True).removed == [job.id]
    assert not os.path.exists(job.delegation.worktree.path)


@pytest.mark.slow
def test_apply_into_takes_only_a_checkout_of_the_same_repository(box, repo, tmp_path):
    job = finished(box, repo, "touch new", worktree=True).id
    with pytest.raises(WavedError, match="is no checkout of"):
        box.client.call(Apply(job=job, into=str(tmp_path)))
    git(repo, "worktree", "add", "--quiet", tmp_path / "linked")
    box.client.call(Apply(job=job, into=str(tmp_path / "linked/src")))
    assert (tmp_path / "linked/new").exists()
    assert not (repo / "new").exists()


def test_job_with_read_access_cannot_apply(box, repo):
    job = finished(box, repo, "touch new", worktree=True).id
    reader = finished(box, repo, f"wavectl apply {job} 2>&1", access="read")
    assert "has read access" in reader.delegation.answer
    assert not (repo / "new").exists()


def test_refusals_name_their_cause(box, repo, tmp_path):
    with pytest.raises(WavedError, match="--worktree needs a git repository"):
        delegate(box, tmp_path, "true", worktree=True)
    write(repo, {".gitignore": "scratch/\n", "scratch/deep/a.txt": "a"})
    with pytest.raises(WavedError, match=r"git ignores .*scratch/deep"):
        delegate(box, repo / "scratch/deep", "true", worktree=True)
    git(repo, "add", "--force", "scratch")
    finished(box, repo / "scratch/deep", "test -f a.txt || exit", worktree=True)
    with pytest.raises(WavedError, match="has no worktree"):
        changed(box, finished(box, repo, "true").id)


def test_review_shows_answers_changes_and_verification(box, repo):
    options = {"worktree": True, "label": "night", "verify": "ls good", "verify_retries": 0}
    good = delegate(box, repo, "echo x > good; printf 'red \\033[31m\\n'", **options)
    bad = delegate(box, repo, "true", **options)
    for job in (good, bad):
        box.wait(job)

    first, second, totals = box.wavectl("review", "--label", "night", check=0).stdout.split("\n\n")

    for expected in ("succeeded", "| red \\x1b[31m", "verification passed", "A good (+1 -0)"):
        assert expected in first
    for expected in ("verification failed: ls good", "changed nothing"):
        assert expected in second
    assert totals == "1 succeeded, 1 failed; no cost reported\n"


@pytest.mark.slow
def test_retention_removes_only_safe_worktrees_and_setup_comes_from_the_nearest_folder(
    sandbox, repo, tmp_path
):
    setups = f'"{tmp_path}" = "exit 1"\n"{repo}" = "touch ready.env"'
    sandbox.start(f"{CONFIG}\n[jobs]\nkeep_count = 1\n[worktrees.setup_in]\n{setups}\n")
    precious = finished(sandbox, repo, "mv ready.env new", worktree=True)
    idle = finished(sandbox, repo, "true", worktree=True)
    finished(sandbox, repo, "true")
    until(lambda: not os.path.exists(idle.delegation.worktree.path), "retention")
    assert changed(sandbox, precious.id) == ["new"]


@pytest.mark.slow
def test_apply_rides_through_a_daemon_that_is_killed_in_the_middle_of_it(box, repo, tmp_path):
    job = finished(box, repo, "echo 1 > one; echo 2 > two; rm a.txt", worktree=True)
    stall = f"touch {tmp_path}/writing; {await_file(tmp_path / 'go')}; cat"
    write(repo, {".git/info/attributes": "two filter=stall\n"})
    git(repo, "config", "filter.stall.smudge", stall)
    client = box.start_wavectl("apply", job.id)
    until((tmp_path / "writing").exists, "the apply")
    box.restart()
    (tmp_path / "go").touch()
    assert client.wait() == 0, client.stderr.read()
    assert contents(repo) == contents(Path(job.delegation.worktree.path))


@pytest.mark.slow
def test_many_jobs_at_once_survive_a_restart_and_all_apply(box, repo, tmp_path):
    text = f"{await_file(tmp_path / 'go')}; echo $WAVED_JOB > job-$WAVED_JOB"
    jobs = [delegate(box, repo, text, worktree=True) for _ in range(24)]
    box.restart()
    (tmp_path / "go").touch()
    assert {box.wait(job).state for job in jobs} == {"succeeded"}
    box.wavectl("apply", *jobs, check=0)
    assert [int((repo / f"job-{job}").read_text()) for job in jobs] == jobs
    assert clean(box, *jobs).removed == jobs
    assert git(repo, "for-each-ref", "--format=%(refname)") == "refs/heads/main"


@pytest.mark.slow
def test_job_that_times_out_says_where_its_work_is(box, repo):
    options = ("--agent=sh", "--worktree", "--timeout=5s", "--prompt=touch half; sleep 600")
    assert "`wavectl diff " in box.wavectl("delegate", *options, cwd=repo, check=1).stderr


def test_git_that_refuses_implicit_bare_repositories_is_no_obstacle(box, repo, tmp_path):
    write(tmp_path, {"gitconfig": "[safe]\nbareRepository = explicit\n"})
    strict = {"cwd": repo, "env": {"GIT_CONFIG_GLOBAL": str(tmp_path / "gitconfig")}}
    asked = ("--agent", "sh", "--worktree", "--prompt", script("echo more >> src/b.txt"))
    job = box.json("delegate", *asked, "--json", **strict)["id"]
    assert "+more\n" in box.wavectl("diff", job, "--", "src", check=0, **strict).stdout
    box.wavectl("apply", job, check=0, **strict)
    assert (repo / "src/b.txt").read_text() == "b\nmore\n"


def test_apply_suggests_again_only_where_that_could_help(box, repo):
    job = finished(box, repo, "echo c > c.txt", worktree=True).id
    write(repo, {"c.txt": "c\n"})
    messages = [box.client.call(Apply(job=job, again=again)).message for again in (False, True)]
    assert messages == [f"{repo} already holds the work of job {job}"] * 2
    assert "--again applies it anew" in box.client.call(Apply(job=job)).message

"""`apply` never deletes or reverts content that exists only in the user's checkout."""

import json
import os
import stat
import subprocess
from pathlib import Path

import pytest

from tests.support.waiting import until
from tests.waves.simulation import PROMISE, plan
from tests.waves.stage import CONFIG, Stage, states, task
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
from tests.worktrees.scripted import finished
from waved.worktrees.git import GitError

GIT = "git -c user.name=Agent -c user.email=agent@localhost"
RESET = "git reset -q --hard main"
EDITED = LINES.replace("line 20\n", "mine\n")


def run_agent(repo, script, number=1):
    job = Task(repo, number)
    with job.running():
        subprocess.run(["sh", "-ec", script], check=True)
    return job


@pytest.fixture
def dirty_repo(repo):
    write(repo, {"notes.txt": "untracked\n", "a.txt": EDITED})
    return repo


@pytest.mark.parametrize(
    "undo",
    [
        RESET,
        "git checkout -q -b fix main",
        "git checkout -q --detach main",
        f"{GIT} revert --no-edit HEAD >/dev/null",
        "git checkout -q main -- .; git rm -q notes.txt",
    ],
)
def test_undone_snapshot_is_withheld_and_rest_is_applied(dirty_repo, undo):
    expected = contents(dirty_repo)
    result = run_agent(dirty_repo, f"{undo}; echo agent > src/b.txt").apply()
    assert (result.outcome, result.withheld) == ("partial", ["a.txt", "notes.txt"])
    assert contents(dirty_repo) == expected | {"src/b.txt": (expected["src/b.txt"][0], b"agent\n")}


@pytest.mark.parametrize("undo", [RESET, "git checkout -q main -- a.txt"])
def test_agents_edit_is_merged_into_file_whose_local_edit_it_undid(repo, undo):
    write(repo, {"a.txt": EDITED})
    result = run_agent(repo, f"{undo}; sed -i 's/^line 1$/agent/' a.txt").apply()
    assert result.withheld == ["a.txt"]
    assert (repo / "a.txt").read_text() == EDITED.replace("line 1\n", "agent\n")


@pytest.mark.parametrize(
    "script",
    [
        f"{RESET}; sed -i 's/line 20/agent/' a.txt",
        f"{RESET}; echo agent > notes.txt",
        "git checkout -q main -- a.txt; sed -i 's/line 19/agent/' a.txt",
        "rm a.txt",
        "rm notes.txt; mkdir notes.txt; echo agent > notes.txt/inner",
    ],
    ids=["same-line", "same-name", "adjacent-line", "deletion", "directory"],
)
@pytest.mark.slow
def test_change_that_would_overwrite_local_content_leaves_files_unchanged(dirty_repo, script):
    expected = contents(dirty_repo)
    assert run_agent(dirty_repo, script).apply().outcome == "partial"
    assert contents(dirty_repo) == expected


def test_every_kind_of_local_change_survives_reset(repo):
    write(repo, {"image": "\0old", "gone": "gone\n", "script": "true\n"})
    commit_all(repo)
    write(repo, {"image": "\0mine", "staged": "staged\n", "new/dir/é\udcff": "odd"})
    git(repo, "add", "staged")
    git(repo, "mv", "src/b.txt", "src/renamed.txt")
    (repo / "gone").unlink()
    (repo / "script").chmod(0o755)
    (repo / "link").symlink_to("a.txt")
    expected = contents(repo)
    run_agent(repo, f"{RESET}; printf '\\0agent' > image").apply()
    assert contents(repo) == expected


def test_local_edits_made_after_submission_cause_no_conflict_with_reset(dirty_repo):
    job = run_agent(dirty_repo, f"{RESET}; echo agent > src/b.txt")
    edit(dirty_repo / "a.txt", "mine", "mine again")
    write(dirty_repo, {"notes.txt": "longer now\n"})
    result = job.apply()
    assert (result.outcome, result.withheld) == ("partial", ["a.txt", "notes.txt"])
    assert (dirty_repo / "src/b.txt").read_text() == "agent\n"
    assert (dirty_repo / "notes.txt").read_text() == "longer now\n"


def test_untracked_file_is_protected_before_first_commit(tmp_path):
    repo = make_repository(tmp_path.resolve() / "repo")
    write(repo, {"notes.txt": "untracked\n"})
    assert run_agent(repo, "rm notes.txt").apply().withheld == ["notes.txt"]


@pytest.mark.parametrize(
    "script",
    [
        "sed -i 's/mine/improved/' a.txt; echo rewritten > notes.txt",
        "sed -i 's/line 19/agent/' a.txt; echo more >> notes.txt",
        "sed -i '/^debug$/d' a.txt",
        "mv a.txt moved.txt",
        "rm src/b.txt",
        f"git reset -q --soft main; echo agent >> a.txt; {GIT} commit -qam squashed",
        "sed -i '/^debug$/d; /^mine$/d' a.txt; printf 'if x:\\n  debug\\n  mine\\n' >> a.txt",
    ],
    ids=["rewrite", "adjacent", "one-line", "rename", "committed-file", "squash", "move"],
)
@pytest.mark.slow
def test_deliberate_edit_of_local_content_is_applied(dirty_repo, script):
    write(dirty_repo, {"a.txt": f"debug\n{EDITED}"})
    job = run_agent(dirty_repo, script)
    assert job.apply().outcome == "applied"
    assert contents(dirty_repo) == contents(job.path)


def test_deliberate_edit_is_applied_after_snapshot_commit_is_amended(repo):
    write(repo, {"notes.txt": "one\ntwo\nthree\ntpyo\n"})
    job = run_agent(repo, f"sed -i s/tpyo/typo/ notes.txt; {GIT} commit -qa --amend --no-edit")
    assert job.apply().outcome == "applied"
    assert contents(repo) == contents(job.path)


UNDO_COMMANDS = {
    "reset": RESET,
    "path": "git checkout -q main -- a.txt",
    "revert": f"{GIT} revert --no-edit HEAD >/dev/null",
}


@pytest.mark.parametrize("undo", UNDO_COMMANDS.values(), ids=UNDO_COMMANDS)
@pytest.mark.parametrize(
    ("local_edit", "agent_edit"),
    [
        ("echo mine >> a.txt", "echo agent >> a.txt"),
        ("sed -i 5,7d a.txt", "sed -i 's/^line 8$/agent/' a.txt"),
        ("printf '\\0mine' >> a.txt", "echo agent >> a.txt"),
        ("rm a.txt", "echo agent >> a.txt"),
    ],
    ids=["appended", "removed-lines", "binary", "deleted"],
)
@pytest.mark.slow
def test_overlapping_edit_after_revert_leaves_local_version(repo, undo, local_edit, agent_edit):
    subprocess.run(["sh", "-ec", local_edit], cwd=repo, check=True)
    expected = contents(repo)
    assert run_agent(repo, f"{undo}; {agent_edit}").apply().withheld == ["a.txt"]
    assert contents(repo) == expected


@pytest.mark.parametrize(
    ("local_edit", "undo"),
    [
        ("sed -i '18{h;d};20G' a.txt", RESET),
        ("chmod +x a.txt", UNDO_COMMANDS["path"]),
        ("echo } >> a.txt", "git restore --source main a.txt"),
    ],
    ids=["reordered", "mode", "bracket"],
)
def test_separate_edit_after_revert_is_merged_with_local_version(repo, local_edit, undo):
    subprocess.run(["sh", "-ec", local_edit], cwd=repo, check=True)
    mode, content = contents(repo)["a.txt"]
    run_agent(repo, f"{undo}; sed -i 's/^line 1$/agent/' a.txt").apply()
    assert contents(repo)["a.txt"] == (mode, content.replace(b"line 1\n", b"agent\n"))


def test_local_edit_is_kept_in_file_renamed_after_submission(dirty_repo):
    job = run_agent(dirty_repo, f"{RESET}; sed -i 's/^line 1$/agent/' a.txt")
    git(dirty_repo, "mv", "a.txt", "c.txt")
    assert job.apply().withheld == ["c.txt", "notes.txt"]
    assert (dirty_repo / "c.txt").read_text() == EDITED.replace("line 1\n", "agent\n")


@pytest.mark.parametrize("undo", UNDO_COMMANDS.values(), ids=UNDO_COMMANDS)
@pytest.mark.slow
def test_revert_carried_from_another_job_is_withheld(repo, undo):
    write(repo, {"a.txt": f"{LINES}mine\n"})
    first = run_agent(repo, f"{undo}; echo agent >> a.txt")
    second = Task(repo, 2, sees=[(1, first.record)]).writes({"new.txt": "new"})
    assert second.apply().withheld == ["a.txt"]
    assert (repo / "a.txt").read_text() == f"{LINES}mine\n"


def test_applied_part_is_not_applied_again(dirty_repo):
    job = run_agent(dirty_repo, f"{RESET}; echo first | tee src/b.txt > new.txt")
    job.apply()
    (dirty_repo / "new.txt").unlink()
    with job.running(job=2):
        write(".", {"src/b.txt": "second\n"})
    assert job.apply().outcome == "partial"
    assert job.apply(discard_local=True).outcome == "applied"
    assert git(dirty_repo, "status", "--porcelain") == " M src/b.txt"
    assert (dirty_repo / "src/b.txt").read_text() == "second\n"


def test_content_that_waved_applied_is_exempt(repo):
    original = contents(repo)
    run_agent(repo, "echo first > new.txt; echo first >> a.txt; rm src/b.txt").apply()
    run_agent(repo, "echo second >> new.txt", 2).apply()
    assert run_agent(repo, RESET, 3).apply().outcome == "applied"
    assert contents(repo) == original


def test_applied_content_does_not_exempt_local_content_in_same_file(dirty_repo):
    expected = contents(dirty_repo)["a.txt"]
    script = "sed -i 's/^line 1$/first/' a.txt; echo first | tee new.txt >> notes.txt"
    run_agent(dirty_repo, script).apply()
    write(dirty_repo, {"new.txt": "first\nmine\n"})
    assert run_agent(dirty_repo, RESET, 2).apply().withheld == ["a.txt", "new.txt", "notes.txt"]
    assert contents(dirty_repo)["a.txt"] == expected


def test_applied_rename_does_not_exempt_local_content(dirty_repo):
    run_agent(dirty_repo, "mv a.txt moved.txt").apply()
    assert run_agent(dirty_repo, "rm moved.txt", 2).apply().withheld == ["moved.txt"]


def test_nothing_is_changed_if_backup_cannot_be_saved(dirty_repo, tmp_path):
    expected = contents(dirty_repo)
    (tmp_path / "file").touch()
    with pytest.raises(GitError, match="nothing was changed: cannot save a backup"):
        run_agent(dirty_repo, RESET).apply(
            discard_local=True, backup_directory=f"{tmp_path}/file/b"
        )
    assert contents(dirty_repo) == expected


def test_apply_command_exits_1_keeps_job_and_discards_only_on_request(box, dirty_repo):
    (dirty_repo / "notes.txt").chmod(0o600)
    original = contents(dirty_repo)
    job = finished(box, dirty_repo, f"{RESET}; echo agent > new.txt", worktree=True).id
    for _ in range(2):
        message = box.wavectl("apply", job, check=1).stderr
        assert "a.txt, notes.txt" in message
        assert f"wavectl apply {job} --discard-local" in message
    assert contents(dirty_repo).keys() - original.keys() == {"new.txt"}
    assert not box.client.show(job).delegation.worktree.applied
    assert "has not been applied" in box.wavectl("clean", job, check=1).stderr

    applied = box.json("apply", job, "--discard-local", "--json")
    assert git(dirty_repo, "status", "--porcelain") == "?? new.txt"
    assert applied["backup"] in applied["message"]
    box.wavectl("clean", job, check=0)
    backup = Path(applied["backup"])
    assert contents(backup) == {name: original[name] for name in ("a.txt", "notes.txt")}
    assert stat.S_IMODE(backup.stat().st_mode) == 0o700


def test_job_that_only_resets_counts_as_unapplied(box, dirty_repo):
    job = finished(box, dirty_repo, RESET, worktree=True).id
    assert json.loads(box.wavectl("apply", job, "--json", check=1).stdout)["files"] == []
    box.wavectl("clean", job, check=1)


def test_backups_expire_with_keep_for(sandbox):
    old, recent = (sandbox.state / "backups" / name for name in ("old", "recent"))
    for directory in (old, recent):
        write(directory, {"file": "content"})
    os.utime(old, (0, 0))
    sandbox.start()
    until(lambda: not old.exists(), "the old backup's removal")
    assert recent.exists()


@pytest.mark.slow
def test_wave_withholds_local_content_and_may_remove_its_own_files(sandbox):
    stage = Stage(sandbox.start(CONFIG))
    stage.files({"tracked": "committed\n"}, commit=True)
    stage.files({"tracked": "mine\n", "untracked": "mine\n"})
    stage.answers(
        plan(task("reset", "git reset -q --hard HEAD~; echo agent > scratch; echo ok")),
        plan(task("remove", "rm scratch; echo agent > result; echo ok")),
        PROMISE,
    )
    assert states(stage.run("--worktrees")) == [("reset", "conflict"), ("remove", "succeeded")]
    assert "tracked, untracked" in stage.prompts()[1]
    files = {path.name: path.read_text() for path in stage.work.glob("[a-z]*")}
    assert files == {"tracked": "mine\n", "untracked": "mine\n", "result": "agent\n"}

import pytest

from tests.waves.simulation import PROMISE, plan
from tests.waves.stage import states, task
from waved.waves import survey


def test_diff_shows_what_the_wave_changed_and_git_status_none_of_its_files(stage):
    stage.files({"a.txt": "one\n", "sub/b.txt": "b\n"}, commit=True)
    stage.files({"a.txt": "one\nmine\n"})
    stage.answers(plan(task("a", "echo two >> a.txt; echo new > new.txt; echo ok")), PROMISE)
    stage.run()
    assert stage.git("status", "--porcelain", "-uall") == " M a.txt\n?? new.txt\n"
    stage.git("gc", "-q", "--prune=now")
    diff = stage.wave("diff", cwd=stage.work / "sub", check=0).stdout.splitlines()
    assert [line for line in diff if line[0] == "+" and line[1] != "+"] == ["+two", "+new"]
    stage.wave("clean", check=0)
    assert "refs/waved" not in stage.git("for-each-ref")


def test_a_repository_that_a_task_creates_does_not_show_the_files_either(stage):
    stage.git("--version")
    stage.answers(plan(task("a", "git init -q; echo ok")), PROMISE)
    stage.run()
    assert stage.git("status", "--porcelain") == ""


@pytest.mark.parametrize("in_git", [True, False])
def test_changing_protected_files_is_no_way_out(stage, in_git):
    stage.files({"tests/unit/a.py": "hard\n", "tests/b.py": "hard\n"}, commit=in_git)
    cheat = "mv tests/unit/a.py kept; echo easy > tests/b.py; echo skip > tests/conftest.py"
    mend = "mv kept tests/unit/a.py; echo hard > tests/b.py; rm tests/conftest.py"
    cache = "mkdir -p tests/__pycache__; touch tests/__pycache__/b.pyc"
    stage.answers(
        plan(task("cheat", f"{cheat}; {cache}; echo ok")),
        PROMISE,
        plan(task("mend", f"{mend}; echo ok")),
        PROMISE,
    )
    wave = stage.run("--protect", "tests/**/*.py*", "--verify", "true")
    assert (wave["state"], wave["iteration"]) == ("completed", 4)
    for change in ("unit/a.py (deleted)", "b.py (modified)", "conftest.py (added)"):
        assert f"> tests/{change}" in stage.prompts()[2]


@pytest.mark.parametrize("in_git", [True, False])
def test_a_wave_stalls_only_once_its_files_stop_changing(stage, in_git):
    stage.files({"log": ""}, commit=in_git)
    stage.answers(*[plan(task("a", "echo x >> log; echo ok"))] * 3, plan(task("a", "echo ok")))
    wave = stage.run("--stall-rounds", "1")
    assert (wave["state"], len(wave["tasks"])) == ("stalled", 4)


def test_worktrees_are_applied_in_turn_and_a_conflict_goes_to_the_planner(stage):
    stage.files({"shared": "old\n"}, commit=True)
    started = 'touch "$STAGE/{}"; until [ -e "$STAGE/{}" ]; do sleep 0.01; done'
    applied = f'until grep -q first "{stage.work}/shared"; do sleep 0.01; done'
    stage.answers(
        plan(
            task("first", f"{started.format(1, 2)}; echo first > shared; echo ok"),
            task("second", f"{started.format(2, 1)}; {applied}; echo second > shared; echo ok"),
            task("third", "cp shared copy; echo ok", after=["first"]),
        ),
        PROMISE,
    )
    wave = stage.run("--worktrees")
    assert states(wave) == [("first", "succeeded"), ("second", "conflict"), ("third", "succeeded")]
    assert [(stage.work / name).read_text() for name in ("shared", "copy")] == ["first\n"] * 2
    branch = stage.box.client.show(wave["tasks"][1]["job"]).delegation.worktree.branch
    assert branch in stage.prompts()[1]
    assert stage.git("show", f"{branch}:shared") == "second\n"


def test_every_kind_of_work_changes_the_fingerprint_and_rewriting_a_file_does_not(stage):
    stage.files({"a b": "1", ".gitignore": "ignored\n"}, commit=True)
    stage.git("init", "-q", "inner")
    checkout = survey.find_checkout(str(stage.work), stage.box.env, 0o022)
    seen = set()

    def is_new():
        before = len(seen)
        seen.add(survey.fingerprint(str(stage.work), checkout))
        return len(seen) > before

    for name in ("a b", "new/file", "inner/file"):
        for text in ("2", "three"):
            stage.files({name: text})
            assert is_new(), name
    stage.git("commit", "-q", "--allow-empty", "-m", "second")
    assert is_new()
    stage.files({"a b": "three", "ignored": "x"})
    assert not is_new()

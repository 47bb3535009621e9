import json
import signal

import pytest

from tests.support.programs import needs
from tests.support.waiting import PATIENCE, alive, pid_in, until
from tests.waves.simulation import PROMISE, plan
from tests.waves.stage import CONFIG, HOLD, states, task


def test_a_wave_runs_rounds_until_the_verify_command_passes(stage):
    stage.answers(
        plan(
            task("api", "echo first"), task("lint", "exit 3"), task("docs", "true", after=["lint"])
        ),
        PROMISE,
        plan(task("api", "echo second; touch fixed")),
        f"It is mended.\n{PROMISE}",
    )
    goal = 'don\'t `stop` $(touch x) "now"\n---\n$results'
    result = stage.start(
        "--verify", "test -e fixed || { echo not fixed yet >&2; exit 1; }", goal=goal, check=0
    )
    wave, prompts = stage.status(), stage.prompts()
    assert states(wave) == [
        ("api", "succeeded"),
        ("lint", "failed"),
        ("docs", "skipped"),
        ("api", "succeeded"),
    ]
    assert goal in prompts[0]
    assert "> first" in prompts[1] and "exit code 3" in prompts[1]
    assert "> not fixed yet" in prompts[2]
    assert "lint: failed" in result.stderr and "not done: the verify" in result.stderr
    assert (
        "completed" in result.stdout
        and "It is mended." in result.stdout
        and "4/20" in result.stdout
    )
    assert [(stage.outputs / name).read_text() for name in ("api.md", "api.2.md")] == [
        "first\n",
        "second\n",
    ]
    front, _, body = stage.state_file.read_text().partition("\n---\n\n")
    assert body == f"{goal}\n"
    for line in (
        "iteration: 4",
        "max_iterations: 20",
        'completion_promise: "DONE"',
        "started_at: ",
    ):
        assert f"\n{line}" in front
    story = [event["type"].removeprefix("wave_") for event in stage.events(wave)]
    assert story[:4] == ["started", "iteration_started", "planning", "planned"]
    assert story[-4:] == ["promised", "verifying", "verified", "finished"]


def test_tasks_with_their_own_files_really_run_together(stage):
    meet = "touch {}; until [ -e {} ]; do sleep 0.01; done; echo {}"
    stage.answers(
        plan(
            task("a", meet.format("a", "b", "secret"), files=["a"]),
            task("b", meet.format("b", "a", "met"), files=["b"]),
            task("c", "cat <<'END'", **{"with": ["a"]}),
        ),
        PROMISE,
    )
    assert stage.run()["state"] == "completed"
    assert "secret" in (stage.outputs / "c.md").read_text()


def test_neither_a_worker_nor_a_mention_completes_a_wave(stage):
    stage.answers(plan(task("a", f"echo '{PROMISE}'")), f"I will not print {PROMISE} yet")
    wave = stage.run("--max-iterations", "2")
    assert (wave["state"], len(stage.prompts())) == ("out_of_iterations", 3)
    assert "could not be used" in stage.prompts()[2]


def test_workers_get_the_options_and_the_planner_only_reads(stage):
    stage.answers(plan("a", {"name": "b", "access": "read"}), PROMISE)
    options = ["--agent", "flags", "--allow", "make", "--model", "m", "--timeout", "7m"]
    wave = stage.run(*options, "--verify", "true", "--agent-arg=--extra")
    given = [set((stage.outputs / name).read_text().split()) for name in ("a.md", "b.md")]
    assert given[0] >= {"--touch", "--allow=make", "--allow=true", "--model=m", "--extra"}
    assert "--look" in given[1]
    planner, worker, *_ = stage.box.json("list", "--label", f"wave-{wave['id']}", "--json")
    assert (planner["delegation"]["access"], planner["origin"]) == ("read", "wave")
    assert worker["timeout"] == 420


def test_a_second_wave_is_told_of_the_first_and_cancel_ends_its_processes(stage):
    stage.answers(plan(task("slow", 'echo $$ > "$STAGE/pid"; exec sleep 600'), "later"))
    number = stage.start("--detach", "--key", str(stage.home), check=0).stdout.strip()
    assert stage.start("--detach", "--key", str(stage.home), check=0).stdout.strip() == number
    pid = pid_in(stage.home / "pid")
    (stage.home / "link").symlink_to(stage.work)
    refusal = stage.start(goal="another", cwd=stage.home / "link", check=1).stderr
    assert f"wave {number} is still active" in refusal and "the goal" in refusal
    assert "still active" in stage.wave("clean", check=1).stderr
    assert "still active" in stage.wave("preflight", check=1).stdout
    assert states(stage.status()) == [("slow", "running"), ("later", "waiting")]
    stage.wave("cancel", "--clean", check=0)
    assert not alive(pid)
    assert states(stage.status()) == [("slow", "cancelled"), ("later", "cancelled")]
    assert list((stage.work / ".claude").iterdir()) == []


@pytest.mark.parametrize(
    ("number", "state"), [(signal.SIGINT, "cancelled"), (signal.SIGKILL, "completed")]
)
def test_ctrl_c_cancels_and_a_killed_client_does_not(stage, number, state):
    stage.answers(plan(task("a", HOLD)), PROMISE)
    arguments = ("wave", "start", "goal", "--planner", "planner")
    client = stage.box.start_wavectl(*arguments, cwd=stage.work, env=stage.env)
    stage.held()
    client.send_signal(number)
    assert client.wait(PATIENCE)
    stage.release()
    assert json.loads(stage.wave("watch", "--json").stdout)["state"] == state


def test_a_wave_that_runs_out_of_time_is_resumed_with_what_it_knew(stage):
    stage.answers(plan(task("a", HOLD)))
    assert stage.run("--max-time", "200ms")["state"] == "out_of_time"
    stage.release()
    stage.answers(PROMISE)
    stage.wave("resume", "--max-iterations", "2", "--max-time", "1h", "--note", "hurry", check=0)
    wave = stage.status()
    assert (wave["iteration"], wave["max_iterations"]) == (2, 3)
    assert "hurry" in stage.prompts()[-1]


def test_a_planner_that_keeps_failing_ends_the_wave(stage):
    wave = stage.run("--planner", "broken")
    assert wave["state"] == "planner_failed" and "7" in wave["reason"]


def test_the_budget_covers_planner_and_tasks_and_must_be_renewed(stage):
    needs("jq")
    stage.answers(plan("a"))
    wave = stage.run("--planner", "paid", "--agent", "paid", "--budget", "1")
    assert (wave["state"], wave["cost"], len(wave["tasks"])) == ("out_of_budget", 1.2, 1)
    assert "--budget" in stage.wave("resume", check=1).stderr
    stage.answers(PROMISE)
    assert "$1.60 of $2.20" in stage.wave("resume", "--budget", "1", check=0).stdout


def test_a_wave_inside_a_job_has_its_ceiling_and_ends_with_it(stage):
    stage.answers(plan(task("a", HOLD)))
    start = "wavectl wave start goal --planner planner --detach"
    delegate = ("delegate", "--access", "read", "--json", "--prompt")
    outer = stage.box.json(
        *delegate, f"{start} --access edit 2>&1; {start}", cwd=stage.work, env=stage.env
    )
    assert "cannot have edit access" in outer["delegation"]["answer"]
    stage.held()
    assert stage.status()["tasks"][0]["access"] == "read"
    stage.box.wavectl("cancel", str(outer["id"]))
    assert until(lambda: stage.status()["finished_at"])
    assert stage.status()["state"] == "cancelled"


def test_a_template_replaces_the_prompt(stage):
    (stage.home / "template").write_text("Round $iteration: $goal")
    stage.answers("<wave-complete>SHIPPED</wave-complete>")
    stage.start("--template", stage.home / "template", "--completion-promise", "SHIPPED", check=0)
    assert stage.prompts() == ["Round 1: the goal"]


def test_a_linked_claude_folder_costs_the_files_and_not_the_wave(stage):
    (stage.home / "elsewhere").mkdir()
    (stage.work / ".claude").symlink_to(stage.home / "elsewhere")
    stage.answers(plan(task("a", "echo found")), PROMISE)
    wave = stage.run()
    assert wave["state"] == "completed" and "link" in wave["warning"]
    assert "> found" in stage.prompts()[1]
    assert list((stage.home / "elsewhere").iterdir()) == []


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--agent", "nobody"], "no agent 'nobody'"),
        (["--planner", "nobody"], "no agent 'nobody'"),
        (["--budget", "1"], "reports no cost"),
        (["--protect", "tsets/**"], "matches no file"),
        (["--worktrees"], "needs a git repository"),
        (["--completion-promise", " "], "--completion-promise"),
        (["--verify", " "], "--verify"),
        (["--verify", ""], "--verify"),
        (["--on", "nowhere"], "no terminal"),
        (["--cwd", "missing"], "not a folder"),
    ],
)
def test_a_wave_that_cannot_run_is_refused_and_leaves_nothing(stage, options, cause):
    assert cause in stage.start(*options, check=1).stderr
    assert list(stage.work.iterdir()) == []


def test_preflight_checks_each_subject_and_gives_a_mend_for_each_problem(stage):
    findings = json.loads(stage.wave("preflight", "--json", check=0).stdout)
    subjects = {"daemon", "terminal", "agent", "login", "permissions", "active wave"}
    assert subjects <= {finding["subject"] for finding in findings}
    findings = json.loads(
        stage.wave("preflight", "--json", "--agent", "x", "--on", "y", check=1).stdout
    )
    problems = {f["subject"]: f["mend"] for f in findings if f["level"] == "problem"}
    assert {"agent", "terminal"} <= set(problems) and all(problems.values())
    assert list(stage.work.iterdir()) == []


def test_preflight_starts_the_daemon_if_a_wave_would(sandbox):
    sandbox.configure(CONFIG)
    assert "not running" in sandbox.wavectl("wave", "preflight", check=1).stdout
    checked = sandbox.wavectl("wave", "preflight", env={"WAVED_AUTOSTART": "1"}, check=0)
    assert "sh can plan" in checked.stdout


def test_a_plan_with_a_byte_order_mark_and_crlf_is_read_like_any_other(stage):
    stage.answers(f"\ufeff{plan(task('a', 'echo a'))}\r\n", f"\ufeff{PROMISE}\r\n")
    wave = stage.run()
    assert (states(wave), len(stage.prompts())) == ([("a", "succeeded")], 2)

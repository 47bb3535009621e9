import json
import signal
import subprocess

import pytest

from tests.support.waiting import alive, pid_in, until
from waved_protocol.errors import WavedError
from waved_protocol.messages.delegation import DelegateMany


def test_the_answer_alone_is_on_stdout_and_the_number_on_stderr(desk):
    desk.play({"say": "Looking.", "run": "true", "answer": "No races."})
    done = desk.wavectl("delegate", "--agent", "claude", "--prompt", "audit", check=0)
    assert done.stdout == "No races.\n"
    job = done.stderr.removeprefix("wavectl: job ").strip()
    assert desk.wavectl("logs", job, "--stderr").stdout == "Looking.\n> Bash true\n"


@pytest.mark.parametrize("prompt", ['don\'t\n$(x) "y" !z', "é\r\n" * 100_000], ids=["odd", "long"])
def test_a_prompt_on_stdin_arrives_whole(desk, prompt):
    assert desk.wavectl("delegate", "--agent", "echo", input=prompt, check=0).stdout == prompt


def test_bytes_that_are_not_text_come_back_exactly(desk):
    done = desk.wavectl("delegate", "--agent", "echo", input=b"\xff\0\x1b[1m", text=False)
    assert done.stdout == b"\xff\0\x1b[1m"


def test_a_prompt_file_from_windows_is_like_any_other(desk):
    (desk.work / "task.md").write_bytes(b"\xef\xbb\xbfone\r\ntwo\r\n")
    assert desk.wavectl("delegate", "--agent=echo", "--prompt-file=task.md").stdout == "one\ntwo\n"


def test_the_model_and_extra_arguments_reach_the_agent(desk):
    desk.wavectl("delegate", "--prompt=x", "--model=m1", "--", "--effort", "low", check=0)
    assert desk.calls[0]["argv"][-3:] == ["--model=m1", "--effort", "low"]


@pytest.mark.parametrize(
    ("arguments", "mend"),
    [
        (["--agent=nobody", "--prompt=x"], "choose from claude, codex"),
        (["--agent=echo,absent", "--prompt=x"], "absent is not installed"),
        (["--prompt", " \n"], "give it with --prompt"),
        (["--prompt-file=absent.md"], "absent.md: No such file"),
        (["fix the bug"], "give the task with --prompt"),
        (["--agent=echo", "--prompt=x", "--budget=1"], "reports no cost"),
        (["--agent=echo", "--prompt=x", "--model=big"], "add model_args"),
        (["--agent=guarded", "--prompt=x", "--access=full"], "--access read or --access edit"),
        (["--agent=guarded", "--prompt=x", "--allow=make"], "add `allow_args`"),
        (["--agent=echo", "--prompt=x", "--mode=scrollback", "--on=local"], "needs a pane"),
    ],
)
def test_what_cannot_work_is_refused_with_the_mend_and_queues_nothing(desk, arguments, mend):
    before = desk.box.client.status().jobs
    assert mend in desk.wavectl("delegate", *arguments, check=1).stderr
    assert desk.box.client.status().jobs == before


def test_several_agents_answer_under_their_names(desk):
    done = desk.wavectl("delegate", "--agent=echo,sh", "--prompt=echo hi; exit 3\n", check=1)
    first = int(done.stderr.split()[2])
    assert done.stdout == (
        f"## echo (job {first})\n\necho hi; exit 3\n\n## sh (job {first + 1}, failed)\n\nhi\n\n"
    )


def test_each_line_is_a_job_and_a_repeated_key_queues_no_more(desk):
    (desk.work / "files").write_text("a.py\n\nb {}.py\n")
    arguments = ("delegate", "--agent=echo", "--each=files", "--prompt=type {}", "--key=each")
    jobs = desk.wavectl(*arguments, "--detach", check=0).stdout.split()
    records = map(json.loads, desk.wavectl(*arguments, "--json", check=0).stdout.splitlines())
    answers = {str(job["id"]): job["delegation"]["answer"] for job in records}
    assert answers == dict(zip(jobs, ["type a.py", "type b {}.py"], strict=True))


def test_a_timeout_shows_the_end_of_the_output(desk):
    script = "echo deep in thought >&2; sleep 600"
    done = desk.wavectl("delegate", "--agent=sh", "--prompt", script, "--timeout=2s", check=1)
    assert "  deep in thought\n" in done.stderr and "timed out" in done.stderr


def test_ctrl_c_cancels_and_waiting_is_explained(desk):
    blocker = desk.queue("echo $$ > pid; sleep 600", agent="sh")
    client = desk.box.start_wavectl("delegate", "--agent=echo", "--prompt=x", f"--with={blocker}")
    job = int(client.stderr.readline().split()[-1])
    assert f"waiting for job {blocker}" in client.stderr.readline().decode()
    client.send_signal(signal.SIGINT)
    assert client.wait() == 130
    assert desk.show(job).state == "cancelled"
    agent = pid_in(desk.work / "pid")
    desk.box.client.cancel(blocker)
    until(lambda: not alive(agent))


def test_agents_lists_what_is_installed(desk):
    agents = {each["name"]: each for each in desk.box.json("agents", "--json")}
    assert agents["sh"]["path"].endswith("/sh") and agents["claude"]["default"]
    assert (agents["absent"]["path"], agents["hermes"]["access"]) == (None, ["full"])
    assert "guarded\tyes\tread,edit\tno\tno" in desk.wavectl("agents").stdout


def test_attach_opens_the_conversation_where_the_job_worked(desk):
    job = desk.run(access="full")
    desk.play({}, {"run": "touch attached"})
    desk.box.wavectl("attach", job.id, env=desk.env, check=0)
    resume = ["--resume", job.delegation.conversation]
    assert desk.calls[1]["argv"] == ["--permission-mode", "acceptEdits", *resume]
    assert (desk.work / "attached").exists()
    plain = desk.run(agent="echo")
    assert "no conversation" in desk.wavectl("attach", plain.id, check=1).stderr


def test_a_long_batch_is_checked_whole_before_any_job_starts(desk):
    before, place = desk.box.client.status().jobs, {"env": desk.box.env, "delay": 600}
    prompts = [*map(str, range(40)), " "]
    with pytest.raises(WavedError, match="empty"):
        desk.box.client.call(DelegateMany(agents=["echo"], prompts=prompts, **place))
    assert desk.box.client.status().jobs == before
    jobs = desk.box.client.call(DelegateMany(agents=["echo"], prompts=prompts[:-1], **place)).jobs
    assert [job.title for job in jobs] == [f"echo: {number}" for number in range(40)]
    desk.wavectl("cancel", *(job.id for job in jobs), check=0)


def test_a_prompt_that_names_the_checkout_is_pointed_to_the_worktree(desk):
    subprocess.run(["git", "init", "-q", desk.work], check=True)
    absolute = f"Fix {desk.work}/a.txt"
    desk.run("Fix a.txt", worktree=True)
    copy = desk.run(absolute, worktree=True).delegation.worktree.path
    plain, pointed = (call["prompt"] for call in desk.calls)
    assert plain == "Fix a.txt"
    assert pointed.startswith(f"{absolute}\n\nYou work in {copy}, a copy of {desk.work}.")
    assert desk.run(absolute, agent="echo", worktree=True).delegation.answer == absolute


@pytest.mark.parametrize("piped", ["", "a diff"])
def test_piped_input_that_the_agent_will_not_get_is_pointed_out(desk, piped):
    done = desk.wavectl("delegate", "--agent=echo", "--prompt=review", input=piped, check=0)
    assert (done.stdout, "stdin" in done.stderr) == ("review", bool(piped))


def test_a_repeated_agent_option_asks_each(desk):
    done = desk.wavectl("delegate", "--agent=echo", "--agent=sh", "--prompt=echo x", check=0)
    assert "## echo" in done.stdout and "## sh" in done.stdout

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from waved.waves.answers import Malformed, check_plan, read_answer

PROMISE = "<wave-complete>DONE</wave-complete>"


def completes(text, promise="DONE"):
    try:
        return read_answer(text, promise).complete
    except Malformed:
        return False


def accept(*tasks):
    answer = read_answer(f"Next.\n<wave-tasks>{json.dumps(tasks, indent=1)}</wave-tasks>\n", "DONE")
    check_plan(answer.tasks, agents=["claude"], access="edit", room=3, earlier={"old"})
    return answer


def task(name="a", **fields):
    return {"name": name, "prompt": "work", **fields}


@pytest.mark.parametrize(
    "text",
    [
        PROMISE,
        f"All good.\r\n  {PROMISE} \r\n\r\n",
        "<wave-complete>  DONE </wave-complete>",
        f"```\n3 passed\n```\n{PROMISE}",
        f"```x``` is inline, and I gave no `<wave-tasks>`\n{PROMISE}",
    ],
)
def test_the_final_line_completes(text):
    assert completes(text)


@pytest.mark.parametrize(
    "text",
    [
        "DONE",
        f"I will not print {PROMISE} yet",
        f"Once it works I will print {PROMISE}",
        f"{PROMISE}\nbut not yet",
        f"> {PROMISE}",
        f"`{PROMISE}`",
        f'"{PROMISE}"',
        f"```\n{PROMISE}\n```",
        f"The worker said:\n```\n{PROMISE}",
        f"````\n```\n{PROMISE}",
        f"not yet\u2028{PROMISE}",
        f"{PROMISE}{PROMISE}",
        "<wave-complete>done</wave-complete>",
        "<wave-complete>NOT DONE</wave-complete>",
        f'<wave-tasks>[{{"name":"a","prompt":"b"}}]</wave-tasks>\n{PROMISE}',
    ],
)
def test_nothing_else_completes(text):
    assert not completes(text)


def test_a_promise_is_text_and_no_pattern():
    assert completes("<wave-complete>ALL  (.*) OK</wave-complete>", "ALL (.*) OK")
    assert not completes("<wave-complete>ALL x OK</wave-complete>", "ALL (.*) OK")


def test_a_task_may_speak_of_the_tags():
    prompt = f"never print\n{PROMISE}\n<wave-tasks>[]</wave-tasks>"
    answer = accept(task(prompt=prompt), task("é 2.b", after=["a", "old"], agent="claude"))
    assert (answer.remarks, answer.complete, answer.tasks[0].prompt) == ("Next.", False, prompt)


@pytest.mark.parametrize(
    ("tasks", "complaint"),
    [
        ([], "empty"),
        ([{"name": "a"}], "prompt"),
        ([task(prompt=" ")], "empty prompt"),
        ([task(depends_on=["b"])], "depends_on.*keys are name, prompt"),
        ([task(files="a.py")], "array"),
        ([task(), task("A")], "2 tasks are named"),
        ([task(after=["a"])], "cycle"),
        ([task(after=["b"]), task("b", **{"with": ["a"]})], "cycle"),
        ([task(after=["nobody"])], "nobody"),
        ([task(agent="codex")], "unknown agent"),
        ([task(access="full")], "at most edit"),
        ([task(name) for name in "abcd"], "room for 3"),
        *(
            ([task(name)], "no plain file name")
            for name in ["", "..", "../x", "a/b", "/a", ".hidden", "-rf", "a\n", "a\0", "é" * 60]
        ),
    ],
)
def test_a_bad_plan_is_refused_with_its_cause(tasks, complaint):
    with pytest.raises(Malformed, match=complaint):
        accept(*tasks)


@pytest.mark.parametrize("body", ["[{]</wave-tasks>", "[]", "[]</wave-tasks> or so", "[" * 99_999])
def test_a_broken_block_is_malformed(body):
    with pytest.raises(Malformed):
        read_answer(f"<wave-tasks>{body}", "DONE")


@given(st.lists(st.sampled_from([PROMISE, "\n", " ", "x", "```", "<wave-tasks>", "</wave-tasks>"])))
def test_completion_always_has_the_promise_as_its_final_line(pieces):
    text = "".join(pieces)
    assert not completes(text) or text.strip().split("\n")[-1].strip() == PROMISE

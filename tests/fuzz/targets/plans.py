"""A planner's answer is refused in words, or is safe to act on."""

from waved.waves.answers import Malformed, check_plan, read_answer
from waved_protocol import codec

PROMISE = "DONE"

SEEDS = [
    b'Two steps.\n<wave-tasks>[{"name":"schema","prompt":"p","access":"read"},\n'
    b'{"name":"api","prompt":"q","agent":"codex","after":["schema"],"with":["old"],'
    b'"files":["src/api.py"]}]</wave-tasks>\n',
    b"```sh\nmake\n```\n~~~\n~~~\n<wave-complete>DONE</wave-complete>",
    b"I will not print <wave-complete>DONE</wave-complete> yet",
]


def check(data):
    text = data.decode(errors="replace")
    try:
        answer = read_answer(text, PROMISE)
        if answer.tasks:
            check_plan(answer.tasks, agents=["codex"], access="edit", room=8, earlier=["old"])
    except Malformed as refusal:
        assert str(refusal).isprintable() and len(str(refusal)) < 2000
        return
    if answer.complete:
        last_line = "".join(text.rstrip().rpartition("\n")[2].split())
        assert last_line == f"<wave-complete>{PROMISE}</wave-complete>" and not answer.tasks
    names = [task.name for task in answer.tasks]
    for task in answer.tasks:
        assert task.name.isprintable() and "/" not in task.name and task.name[0] not in ".-"
        assert task.access != "full" and task.agent in (None, "codex")
        assert {*task.after, *task.with_answers} <= {*names, "old"} - {task.name}
    assert codec.Decoder(type(answer)).decode(codec.encode(answer)) == answer

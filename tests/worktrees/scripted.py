"""Delegations to a shell, so that a prompt is the script that the agent carries out."""

from tests.support.waiting import until
from waved_protocol.messages.delegation import Delegate

CONFIG = """
[queues.default]
slots = 8

[agents.sh]
argv = ["sh"]
"""


def script(text):
    """It ends before the text that waved adds to a prompt."""
    return f"{text}\necho done; exit\n"


def delegate(box, folder, text, **options):
    request = Delegate(agent="sh", prompt=script(text), cwd=str(folder), env=box.env, **options)
    return box.client.call(request).id


def finished(box, folder, text, **options):
    record = box.wait(delegate(box, folder, text, **options))
    assert record.state == "succeeded", (record, box.client.output(record.id, "stderr"))
    return record


def await_file(path):
    return f"until test -e {path}; do sleep 0.02; done"


def held(box, job):
    return until(lambda: "editing" in (why := box.client.show(job).held or "") and why, "a hold")

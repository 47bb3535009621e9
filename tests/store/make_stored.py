"""Adds a state folder of the current schema to `stored/`: `python -m tests.store.make_stored`.

Run it once for each new schema, and never change what is there.
"""

import json
import shutil
import sqlite3
from pathlib import Path

from tests.support.sandbox import Sandbox
from waved.store.database import MIGRATIONS
from waved_protocol.messages.delegation import Delegate
from waved_protocol.messages.jobs import SetQueue
from waved_protocol.messages.waves import StartWave, WaitWave

STORED = Path(__file__).with_name("stored")
QUESTIONS = [
    {"op": "list"},
    {"op": "history"},
    {"op": "output", "job": 1},
    {"op": "output", "job": 1, "stream": "stderr"},
    {"op": "show", "job": 4},
    {"op": "wave_list"},
    {"op": "stats"},
]
CONFIG = """
agents.echo.argv = ["cat"]
agents.done.argv = ["echo", "<wave-complete>DONE</wave-complete>"]
"""


def fill(box):
    plain = {"cwd": "/tmp", "env": {"PATH": "/usr/bin:/bin"}}
    box.wait(box.submit("printf 'out \udcff'; echo err >&2", label="é", key="first", **plain))
    box.wait(box.submit("exit 3", **plain))
    box.wait(box.submit("true", after=[2], **plain))
    box.wait(box.client.call(Delegate(agent="echo", prompt="an answer", **plain)).id)
    wave = box.client.call(
        StartWave(goal="a goal", agents=["done"], **plain | {"cwd": str(box.work)})
    )
    box.client.call(WaitWave(wave=wave.id))
    box.client.publish("deploy", {"env": "prod"})
    box.client.publish("compressed", "a long event " * 400)
    box.client.call(SetQueue(queue="later", paused=True, slots=2))
    box.submit("cat; echo $WORD", queue="later", stdin="in ", set_env={"WORD": "kept"}, **plain)


def main():
    target = STORED / f"schema-{len(MIGRATIONS)}"
    target.mkdir(parents=True)
    with Sandbox() as box:
        fill(box.start(CONFIG))
        with box.connect() as raw:
            answers = [[question, raw.ask(**question)["result"]] for question in QUESTIONS]
        box.stop()
        sqlite3.connect(box.state / "waved.db").execute("VACUUM INTO ?", [f"{target}/waved.db"])
        for folder in ("jobs", "environments"):
            shutil.copytree(box.state / folder, target / folder)
    (target / "answers.json").write_text(json.dumps(answers, indent=1) + "\n")


if __name__ == "__main__":
    main()

"""A wave with scripted agents: the planner recites its answers, and a task's prompt is a script."""

import json
import subprocess
import tempfile
from pathlib import Path

from tests.support.programs import needs
from tests.support.waiting import until

RECITE = """
n=$(($(ls "$STAGE/prompts" | wc -l) + 1))
cat > "$STAGE/prompts/$n"
if [ -e "$STAGE/answer-$n" ]; then cat "$STAGE/answer-$n"; else cat "$STAGE/answer-last"; fi
"""
# Speaks as claude does: every run costs 40 cents.
PAID = """
jq -cRs '{type: "result", subtype: "success", is_error: false, session_id: "s",
          total_cost_usd: 0.4, result: .}'
"""
CONFIG = f"""
[delegation]
agent = "sh"

[agents.sh]
argv = ["sh"]

[agents.planner]
argv = ["sh", "-c", {json.dumps(RECITE)}]

[agents.broken]
argv = ["sh", "-c", "exit 7"]

[agents.flags]
argv = ["sh", "-c", 'echo "$@"', "sh"]
access = {{ read = ["--look"], edit = ["--touch"] }}
model_args = ["--model={{model}}"]
allow_args = ["--allow={{command}}"]

[agents.paid]
like = "claude"
argv = ["sh", "-c", {json.dumps(f"({RECITE}) | {PAID.strip()}")}]
"""
HOLD = 'touch "$STAGE/held"; until [ -e "$STAGE/released" ]; do sleep 0.02; done'


def task(name, prompt, **fields):
    return {"name": name, "prompt": prompt, **fields}


class Stage:
    """One test's folder and script, on a daemon that it may share."""

    def __init__(self, box):
        self.box = box
        self.home = Path(tempfile.mkdtemp(dir=box.root))
        self.work = self.home / "work"
        self.outputs = self.work / ".claude/wave-outputs"
        self.state_file = self.work / ".claude/wave-state.local.md"
        self.env = {"STAGE": str(self.home)}
        self.work.mkdir()
        (self.home / "prompts").mkdir()

    def answers(self, *answers):
        """The planner's answers from now on; the last is repeated."""
        for number, answer in enumerate(answers, len(self.prompts()) + 1):
            (self.home / f"answer-{number}").write_text(answer)
        (self.home / "answer-last").write_text(answers[-1])

    def prompts(self):
        paths = sorted((self.home / "prompts").iterdir(), key=lambda path: int(path.name))
        return [path.read_text() for path in paths]

    def wave(self, *args, **options):
        return self.box.wavectl("wave", *args, **{"cwd": self.work, "env": self.env, **options})

    def start(self, *args, goal="the goal", **options):
        return self.wave("start", goal, "--planner", "planner", *args, **options)

    def run(self, *args, **options):
        """Start a wave, and return its final record."""
        result = self.start("--json", *args, **options)
        assert result.stdout, result.stderr
        wave = json.loads(result.stdout)
        assert result.returncode == (wave["state"] != "completed")
        return wave

    def status(self):
        return json.loads(self.wave("status", "--json", check=0).stdout)

    def events(self, wave):
        return [event for event in self.box.events("wave_*") if event["wave"] == wave["id"]]

    def held(self):
        until((self.home / "held").exists, "a task to start")

    def release(self):
        (self.home / "released").touch()

    def git(self, *args):
        identity = ["-c", "user.name=test", "-c", "user.email=test@localhost"]
        command = [needs("git"), *identity, *args]
        return subprocess.check_output(command, cwd=self.work, env=self.box.env, text=True)

    def files(self, contents, commit=False):
        for name, text in contents.items():
            (self.work / name).parent.mkdir(parents=True, exist_ok=True)
            (self.work / name).write_text(text)
        if commit:
            self.git("init", "-q")
            self.git("add", "-A")
            self.git("commit", "-qm", "first")


def states(wave):
    return [(task["name"], task["state"]) for task in wave["tasks"]]

"""Records what the real agents print, for the everyday tests to replay.

    WAVED_TEST_AGENTS=FOLDER python -m tests.agents.record [AGENT...]

A recording has one line for each line printed, marked `out` or `err`, and then the exit code.
"""

import os
import re
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from tests.support.mock_model import Fail, Say, Shell, Write
from tests.support.real_agents import Island
from waved.agents.base import Turn
from waved.agents.catalog import agent_for, built_in
from waved.agents.task import Options, Usage

RECORDED = Path(__file__).with_name("recorded")
AGENTS = ("claude", "codex", "gemini", "opencode")
ANSWER = "No races.\n\n- checked `pkg/`\n- naïve ✓"
RETRYING_SECONDS = {"claude": 4, "gemini": 12}


@dataclass
class Scenario:
    replies: list
    options: Options = field(default_factory=Options)
    agents: tuple = AGENTS
    resumes: str | None = None
    cap: float | None = None
    cut_short: bool = False


SCENARIOS = {
    "answer": Scenario([Say(ANSWER)]),
    "resumed": Scenario([Say("Still none.")], resumes="answer"),
    "edit": Scenario([Write("notes.txt", "hi\n"), Say("Written.")]),
    "edit-refused": Scenario([Write("notes.txt", "hi\n"), Say("Done!")], Options(access="read")),
    "command-refused": Scenario(
        [Shell("python3 -m this"), Say("I could not run it.")],
        agents=("claude", "gemini", "opencode"),
    ),
    "empty": Scenario([Say("")], agents=("claude", "codex", "opencode")),
    "bad-request": Scenario([Fail(400, "the model is retired")]),
    "bad-key": Scenario([Fail(401, "invalid key")], cut_short=True),
    "rate-limit": Scenario([Shell("ls"), Fail(429, "slow down")], cut_short=True),
    "long-limit": Scenario([Fail(429, "slow down", {"retry-after": "600"})], agents=("claude",)),
    "budget": Scenario([Shell("ls")], agents=("claude",), cap=0.002),
    "turns": Scenario([Shell("ls")], Options(args=["--max-turns", "1"]), agents=("claude",)),
}


def replay(agent, name, counted=None, piece=1 << 20):
    """The transcript of a recording, fed to it `piece` bytes at a time."""
    reader = agent_for(built_in(agent)).transcript(SCENARIOS[name].options, counted or Usage())
    for line in (RECORDED / f"{agent}-{name}.txt").read_bytes().splitlines(keepends=True):
        mark, _, data = line.partition(b" ")
        if mark == b"exit":
            reader.close(int(data))
            break
        for start in range(0, len(data), piece):
            (reader.feed if mark == b"out" else reader.feed_errors)(data[start : start + piece])
    return reader


def _scrub(text, root, programs):
    installed = str(Path(programs).resolve().parent)
    for real, plain in ((root, "/sandbox"), (root[1:], "sandbox"), (installed, "/node_modules")):
        text = text.replace(real, plain).replace(re.sub(r"\W", "-", real), plain.replace("/", "-"))
    # Claude Code's first event lists all its features, and names a socket on this machine.
    return re.sub(r'(?m)^(out .*"subtype":"init".*?),"tools":.*$', r"\1}", text)


def _record(island, agent, name, work):
    scenario = SCENARIOS[name]
    conversation = scenario.resumes and replay(agent, scenario.resumes).conversation
    turn = Turn(
        options=scenario.options, prompt="Audit pkg.", conversation=conversation, cap=scenario.cap
    )
    launch = agent_for(built_in(agent)).launch(turn)
    island.model.play(*scenario.replies)
    seconds = scenario.cut_short and RETRYING_SECONDS.get(agent)
    argv = ["timeout", "--preserve-status", str(seconds or 150), *launch.argv]
    (work / "notes.txt").unlink(missing_ok=True)
    done = island.run(*argv, env=launch.env, input=launch.stdin, cwd=work)
    lines = [f"err {line}" for line in done.stderr.splitlines()]
    lines += [f"out {line}" for line in done.stdout.splitlines()]
    return "\n".join([*lines, f"exit {done.returncode}\n"])


def main(agents):
    programs = os.environ["WAVED_TEST_AGENTS"]
    with tempfile.TemporaryDirectory() as root:
        work = Path(root, "work")
        work.mkdir()
        island = Island(Path(root, "home"), programs)
        try:
            for agent in agents:
                for name, scenario in SCENARIOS.items():
                    if agent in scenario.agents:
                        text = _scrub(_record(island, agent, name, work), root, programs)
                        (RECORDED / f"{agent}-{name}.txt").write_text(text)
        finally:
            island.close()


if __name__ == "__main__":
    main(sys.argv[1:] or AGENTS)

"""What delegation, waves and MCP add to agents that answer at once."""

import json
import subprocess

from benchmarks.measure import Row, command, daemon, medians, missing, ms, over

TASKS, ROUNDS = 8, 10
PLANS = {
    "together": [{"name": f"t{n}", "prompt": "go", "files": [f"f{n}"]} for n in range(TASKS)],
    "in turn": [{"name": f"t{n}", "prompt": "go"} for n in range(TASKS)],
}
PLANNER = """
echo >> turns
if [ $(wc -l < turns) -le $ROUNDS ]; then echo "<wave-tasks>$PLAN</wave-tasks>"
else rm turns; echo '<wave-complete>DONE</wave-complete>'; fi
"""
CONFIG = f"""
[agents.instant]
argv = ["wc", "-c"]

[agents.planner]
argv = ["sh", "-c", {json.dumps(PLANNER)}]
"""


def delegation():
    with daemon(CONFIG) as box:
        for size, prompt in (("a line", "audit ./pkg"), ("300 KB", "audit ./pkg\n" * 25_000)):
            (box.work / "prompt").write_text(prompt)
            asked = ["delegate", "--agent", "instant", "--prompt-file", "prompt"]
            actions = {
                "delegate": command(box.env, "wavectl", *asked),
                "direct": command(box.env, "wc", "-c", "prompt"),
            }
            took = medians(actions, 50)
            added = ms(took["delegate"] - took["direct"])
            yield Row(f"`wavectl delegate`, a prompt of {size}: added to the agent's time", added)


def wave_round():
    with daemon(CONFIG) as box:
        for place in ("a plain folder", "a git repository"):
            start = ["wavectl", "wave", "start", "goal", "--agent", "instant"]
            start += ["--planner", "planner", "--stall-rounds", 0]
            for order, plan in PLANS.items():
                env = box.env | {"PLAN": json.dumps(plan)}
                waves = {n: command(env | {"ROUNDS": str(n)}, *start) for n in (0, ROUNDS)}
                took = medians(waves, 5)
                one = (took[ROUNDS] - took[0]) / ROUNDS
                work = f"a round of {TASKS} instant tasks {order} in {place}, agents included"
                yield Row(work, ms(one))
            command(box.env, "git", "init")()


def mcp():
    work = "one job through the MCP server"
    with daemon() as box:
        server = box.start_wavectl("mcp", stdin=subprocess.PIPE, bufsize=0)
        replies = open(server.stdout.fileno(), "rb", closefd=False)  # noqa: SIM115

        def send(method, params, **fields):
            message = {"jsonrpc": "2.0", "method": method, "params": params, **fields}
            server.stdin.write(json.dumps(message).encode() + b"\n")

        def call():
            send("tools/call", {"name": "run", "arguments": {"argv": ["true"]}}, id=1)
            assert b"succeeded" in replies.readline()

        about = {"name": "benchmark", "version": "1"}
        hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": about}
        send("initialize", hello, id=0)
        if not replies.readline():
            yield missing(work, "the mcp extra")
            return
        send("notifications/initialized", {})
        took = medians({"mcp": call, "client": lambda: box.client.run(["true"], env=box.env)}, 200)
        yield over(work, took["mcp"], "the Python client", took["client"])

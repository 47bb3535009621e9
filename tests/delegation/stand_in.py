"""A stand-in for Claude Code: it prints events of the shapes in tests/agents/recorded.

It takes its next turn from `turns.json` in its folder, and logs each call to `calls.jsonl`.
"""

import json
import os
import subprocess
import sys
import uuid

home = os.environ["STAND_IN"]
argv, prompt = sys.argv[1:], sys.stdin.read()
conversation = argv[argv.index("--resume") + 1] if "--resume" in argv else str(uuid.uuid4())
total_path = f"{home}/{conversation}"


def emit(kind, **fields):
    print(json.dumps({"type": kind, "session_id": conversation, **fields}), flush=True)


def load(path, default=None):
    if not os.path.exists(path):
        return default
    with open(path) as file:
        return json.load(file)


def finish(total, **fields):
    models = {"m": {"inputTokens": total["turns"] * 100, "outputTokens": total["turns"] * 20}}
    emit("result", **{"total_cost_usd": total["cost"], "modelUsage": models, **fields})
    sys.exit(fields.get("is_error", False))


def use_tool(name, **arguments):
    block = {"type": "tool_use", "id": name, "name": name, "input": arguments}
    emit("assistant", message={"content": [block]})


total = load(total_path, {"cost": 0, "turns": 0})
if prompt == "/cost":
    finish(total)
with open(f"{home}/calls.jsonl", "a") as log:
    log.write(json.dumps({"argv": argv, "prompt": prompt, "conversation": conversation}) + "\n")
with open(f"{home}/calls.jsonl") as log:
    turns = load(f"{home}/turns.json")
    turn = turns[min(len(log.readlines()), len(turns)) - 1]

total = {"cost": total["cost"] + turn.get("cost", 0), "turns": total["turns"] + 1}
with open(total_path, "w") as file:
    json.dump(total, file)
emit("system", subtype="init")
if "say" in turn:
    emit("assistant", message={"content": [{"type": "text", "text": turn["say"]}]})
if tool := turn.get("refused"):
    use_tool(tool, command="python3 -V")
    emit(
        "system",
        subtype="permission_denied",
        tool_name=tool,
        tool_use_id=tool,
    )
if "run" in turn:
    use_tool("Bash", command=turn["run"])
    subprocess.run(turn["run"], shell=True, stdout=sys.stderr)
if "stall" in turn:
    subprocess.run(["sleep", "600"])
if "error" in turn:
    finish(total, is_error=True, result=turn["error"])
if turn.get("capped"):
    finish(total, is_error=True, subtype="error_max_budget_usd")
finish(total, result=turn.get("answer", "Done."))

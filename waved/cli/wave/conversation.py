"""Keeps a Claude Code conversation planning its wave, from the Stop hook.

A conversation has a wave if the state folder has a file named after it. The hooks test for that
file in the shell, so that other conversations, workers among them, never start `wavectl`.
"""

from __future__ import annotations

import json
import os
import time
from contextlib import suppress

from waved.cli.wave import display
from waved.core.files import remove_file, replace_file
from waved_protocol import places
from waved_protocol.errors import WavedError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from waved.cli.wave.display import Record
    from waved.client.connection import Connection

# Claude Code overrides a Stop hook that blocks more often than this with no tool call in between.
BLOCK_CAP = 8
CAP_VARIABLE = "CLAUDE_CODE_STOP_HOOK_BLOCK_CAP"
REMIND_WITH_BLOCKS_LEFT = 3
# Well under the hook's socket timeout, which is how a hung daemon is noticed.
WAIT_SECONDS = 10

_USE_A_TOOL = (
    "Before you answer, call a tool: reading .claude/wave-state.local.md will do. Claude Code "
    "pauses the wave if several answers in a row use none.\n\n"
)
_STILL_WORKING = (
    "The wave's jobs are still at work. Give no tasks and no promise: say in one line that you are "
    "waiting, and their results will follow."
)
_REPORT = "The wave is over, and the goal was not reached. Tell the user why, and what is left.\n\n"
_HOW_TO_GO_ON = "Send any message to go on, or use /cancel-wave."


class Conversation:
    def __init__(self, daemon: Connection, event: Record) -> None:
        self._daemon = daemon
        self._event = event
        self.id: str = event["session_id"]
        self._path = os.path.join(places.state_dir(), "conversations", os.path.basename(self.id))
        self._mark: Record = {}
        with suppress(FileNotFoundError), open(self._path, "rb") as mark:
            self._mark = json.load(mark)

    @property
    def wave(self) -> int | None:
        return self._mark.get("wave")

    def begin(self, wave: int) -> str:
        """Make this the wave's conversation, and return the first prompt."""
        self._mark = {}
        self._remember(wave=wave, turn=None, blocks=0, transcript_bytes=0)
        turn = self._ask("wave_prompt", timeout=WAIT_SECONDS)
        self._remember(turn=turn["turn"])
        return str(turn["prompt"] or _STILL_WORKING)

    def forget(self) -> None:
        remove_file(self._path)

    def pause(self, reason: str) -> None:
        self._ask("wave_pause", reason=reason)

    def stop(self, patience: float) -> Record:
        """Hand in the answer and wait for what comes of it. Returns the hook's reply."""
        cap = _block_cap()
        blocks = self._mark["blocks"] if self._blocked_in_a_row() else 0
        try:
            turn = self._next_turn(patience)
        except WavedError as error:
            if error.code not in ("not_found", "conflict"):
                raise
            self.forget()
            return {"systemMessage": error.message}
        wave = turn["wave"]
        if wave["state"] != "running":
            self.forget()
            status = display.plain(display.status(wave | {"summary": ""}))
            if wave["state"] in ("completed", "cancelled") or blocks >= cap:
                return {"systemMessage": status}
            return {"decision": "block", "reason": _REPORT + status, "systemMessage": status}
        rounds = f"iteration {wave['iteration']} of {wave['max_iterations']}"
        if blocks >= cap:
            reason = f"Claude Code lets a hook continue {cap} times in a row without a tool call"
            self.pause(f"{reason}; send a message in its conversation")
            return {
                "systemMessage": f"wave {wave['id']} is paused at {rounds}: {reason}. "
                f"{_HOW_TO_GO_ON} Set {CAP_VARIABLE}=0 to lift that limit."
            }
        self._remember(
            turn=turn["turn"], blocks=blocks + 1, transcript_bytes=self._transcript_size()
        )
        reminder = _USE_A_TOOL if cap - blocks <= REMIND_WITH_BLOCKS_LEFT else ""
        return {
            "decision": "block",
            "reason": reminder + (turn["prompt"] or _STILL_WORKING),
            "systemMessage": f"{display.headline(wave)}, {rounds}",
        }

    def _next_turn(self, patience: float) -> Record:
        deadline = time.monotonic() + patience
        if (answered := self._mark["turn"]) is not None:
            # Forgotten first: if this fails, the next thing that Claude says is no answer.
            self._remember(turn=None)
            self._ask(
                "wave_answer", turn=answered, answer=self._event.get("last_assistant_message") or ""
            )
        while True:
            left = max(0, deadline - time.monotonic())
            turn = self._ask("wave_prompt", timeout=min(left, WAIT_SECONDS))
            if turn["prompt"] or turn["wave"]["state"] != "running" or left <= WAIT_SECONDS:
                return turn

    def _blocked_in_a_row(self) -> bool:
        if not self._event.get("stop_hook_active"):
            return False
        with suppress(OSError), open(self._event.get("transcript_path", ""), "rb") as transcript:
            transcript.seek(self._mark["transcript_bytes"])
            return not any(b'"type":"tool_use"' in line for line in transcript)
        return True

    def _transcript_size(self) -> int:
        with suppress(OSError):
            return os.path.getsize(self._event.get("transcript_path", ""))
        return 0

    def _ask(self, op: str, **fields: Any) -> Record:
        reply: Record = self._daemon.request(op, wave=self.wave, conversation=self.id, **fields)
        return reply

    def _remember(self, **fields: object) -> None:
        self._mark |= fields
        os.makedirs(os.path.dirname(self._path), 0o700, exist_ok=True)
        replace_file(self._path, json.dumps(self._mark).encode())


def _block_cap() -> float:
    setting = os.environ.get(CAP_VARIABLE, "")
    return (int(setting) or float("inf")) if setting.isdecimal() else BLOCK_CAP

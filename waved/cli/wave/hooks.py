"""Answers the Claude Code plugin's hooks: an event on stdin, a reply on stdout.

Slash commands arrive here as hook events, with their text exactly as it was typed, and so never
pass through a shell.
"""

from __future__ import annotations

import argparse
import json
import os
import socket
import sys
from contextlib import suppress

from waved.cli.output import finding_lines
from waved.cli.wave import display, options, slash
from waved.cli.wave.checks import preflight
from waved.cli.wave.conversation import WAIT_SECONDS, Conversation
from waved.client import wire
from waved.client.connection import Connection
from waved_protocol.errors import WavedError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import NoReturn

    from waved.cli.wave.display import Record

# Starting a wave takes a snapshot of the repository, which can be slow.
COMMAND_SECONDS = 240

HELP = """A wave pursues a goal in rounds: Claude plans tasks, waved runs them as parallel
agents, and their answers come back to this conversation, until the goal is reached.

/wave "goal" [OPTIONS]        start one in this folder
    --max-iterations N        rounds (20)
    --completion-promise TEXT what Claude must say (DONE)
    --verify "COMMAND"        must pass for the wave to complete
    --protect GLOB            files that must not change
    --clean                   first remove earlier waves' files
                              and the other options of `wavectl wave start --help`
/wave --resume ["note"]       give this folder's ended wave more rounds, planned here
/wave-status                  progress, tasks and cost
/cancel-wave [--clean]        stop the wave and its jobs
/wave-preflight [OPTIONS]     check that a wave can run
/wave-clean                   remove what waves wrote under .claude/

While tasks run, press Esc to type a command. The tasks go on, and any message resumes the wave."""


class _Parser(argparse.ArgumentParser):
    def __init__(self) -> None:
        super().__init__(add_help=False, allow_abbrev=False)
        self.set_defaults(cwd=None)

    def error(self, message: str) -> NoReturn:
        raise WavedError("bad_request", f"{message}; see /wave-help")

    def parse_text(self, text: str, takes_text: bool = False) -> tuple[str, argparse.Namespace]:
        flags = {flag: a.nargs != 0 for a in self._actions for flag in a.option_strings}
        try:
            prose, words = slash.split(text, flags)
        except ValueError as error:
            self.error(f"cannot read the options: {error}")
        if prose and not takes_text:
            self.error(f"unrecognized arguments: {prose}")
        return prose, self.parse_args(words)


def answer_hook(patience: float) -> int:
    """Whatever goes wrong in waved, the reply lets the user stop."""
    event = json.load(sys.stdin.buffer)
    is_command = event["hook_event_name"] == "UserPromptExpansion"
    socket.setdefaulttimeout(COMMAND_SECONDS if is_command else WAIT_SECONDS + 5)
    try:
        reply = _command(event) if is_command else _turn_ended(event, patience)
    except (WavedError, OSError) as error:
        problem = "waved does not answer" if isinstance(error, TimeoutError) else str(error)
        unfinished = f"The wave is not finished: {problem}. Then send any message to go on."
        reply = _said(problem) if is_command else {"systemMessage": unfinished}
    if reply:
        print(json.dumps(reply))
    return 0


def _turn_ended(event: Record, patience: float) -> Record | None:
    conversation = Conversation(Connection(), event)
    if not conversation.wave:
        return None
    if event["hook_event_name"] == "Stop":
        return conversation.stop(patience)
    with suppress(WavedError):
        if event["hook_event_name"] == "StopFailure":
            conversation.pause("Claude Code met an API error; send a message in its conversation")
        else:
            conversation.pause(f"its conversation was closed; `claude --resume {conversation.id}`")
    return None


def _said(text: str) -> Record:
    """Shown to the user, with no call to the model."""
    return {"decision": "block", "reason": text}


def _command(event: Record) -> Record:
    name, text = event["command_name"].rpartition(":")[2], event.get("command_args") or ""
    os.chdir(event["cwd"])
    here, daemon, parser = {"cwd": event["cwd"]}, Connection(), _Parser()
    match name:
        case "wave":
            return _start(event, text)
        case "wave-status":
            return _said(display.plain(display.status(daemon.request("wave_show", **here))))
        case "cancel-wave":
            parser.add_argument("--clean", action="store_true")
            _, args = parser.parse_text(text)
            conversation = Conversation(daemon, event)
            wave = daemon.request("wave_cancel", wave=conversation.wave, **here)
            conversation.forget()
            lines = [display.headline(wave)]
            if args.clean:
                lines.append(display.cleaned(daemon.request("wave_clean", cwd=wave["cwd"])))
            return _said("\n".join(lines))
        case "wave-preflight":
            options.add_wave_options(parser)
            fields = options.wave_fields(parser.parse_text(text)[1])
            fields["conversation"] = event["session_id"]
            return _said("\n".join(finding_lines(preflight(fields))))
        case "wave-clean":
            parser.parse_text(text)
            return _said(display.cleaned(daemon.request("wave_clean", **here)))
    return _said(HELP)


def _start(event: Record, text: str) -> Record:
    daemon, parser = Connection(autostart=True), _Parser()
    conversation = Conversation(daemon, event)
    if text.split()[:1] == ["--resume"]:
        options.add_resume_options(parser)
        note, args = parser.parse_text(text.strip().removeprefix("--resume"), takes_text=True)
        op, fields = "wave_resume", options.resume_fields(args) | ({"note": note} if note else {})
    else:
        options.add_wave_options(parser)
        goal, args = parser.parse_text(text, takes_text=True)
        if not goal.strip():
            parser.error('give a goal, as in: /wave "fix all type errors"')
        op, fields = "wave_start", options.wave_fields(args) | {"goal": goal}
        if event.get("permission_mode") == "plan":
            fields["access"] = args.access or "read"
    request: Record = fields | {"conversation": conversation.id, "key": wire.new_key()}
    wave = daemon.request(op, **request)
    context = {"hookEventName": "UserPromptExpansion"}
    context["additionalContext"] = conversation.begin(wave["id"])
    notice = f"wave {wave['id']} has begun; to stop it, press Esc and type /cancel-wave"
    return {"hookSpecificOutput": context, "systemMessage": notice}

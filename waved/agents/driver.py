"""One attempt at a delegation: the agent's turns, the checks between them, and the verdict.

Standard output gets the answer alone and standard error gets progress. The runner imports this
module at its start, so nothing here loads the daemon.
"""

import os
import signal
import subprocess
from contextlib import nullcontext

import msgspec

from waved.agents import prompts
from waved.agents.catalog import agent_for
from waved.agents.changed import changed_since
from waved.agents.process import Child
from waved.agents.session import STDERR, Session
from waved.agents.task import PROGRESS_KEY, TASK_KEY, Progress, Task, Usage
from waved.agents.transcript import Transcript, readable
from waved.core.brief import brief
from waved.core.files import write_all
from waved.runner.driver import DriverContext
from waved.worktrees.driver import Order, Place, workspace
from waved_protocol.errors import WavedError
from waved_protocol.messages.delegation_record import Verification

FEEDBACK_BYTES = 16 * 1024
RECORDED_OUTPUT_CHARS = 1000
OUT_OF_BUDGET = "its budget is spent"

# Each job is a fork of the runner, so what is cached at import is not worked out again by each.
for _payload in (Task, Progress, Order):
    msgspec.json.Decoder(_payload)
readable(b"\x1b[m")


class Failure(Exception):
    def __init__(self, reason: str, exit_code: int = 1) -> None:
        super().__init__(reason)
        self.exit_code = exit_code if exit_code > 0 else 128 - exit_code


def run(context: DriverContext) -> int:
    task = msgspec.convert(context.payload[TASK_KEY], Task)
    progress = msgspec.convert(context.payload[PROGRESS_KEY], Progress)
    try:
        if progress.cap is not None and progress.cap <= 0:
            raise Failure(OUT_OF_BUDGET)
        with workspace(context) as place:
            attempt = Attempt(context, task, progress, place)
            if task.tty:
                attempt.run_on_terminal()
            else:
                attempt.run()
    except (Failure, WavedError) as error:
        context.report(reason=str(error))
        return error.exit_code if isinstance(error, Failure) else 1
    except OSError as error:
        context.report(reason=f"{error.filename or task.agent.name}: {error.strerror}")
        if error.filename != task.agent.argv[0]:
            return 1
        return 127 if isinstance(error, FileNotFoundError) else 126
    return 0


def _read(path: str, errors: str) -> str:
    with open(path, "rb") as file:
        return file.read().decode(errors=errors)


class Attempt:
    def __init__(
        self, context: DriverContext, task: Task, progress: Progress, place: Place
    ) -> None:
        self._task = task
        self._progress = progress
        self._agent = agent_for(task.agent)
        self._session = Session(context, self._agent, task.options, progress)
        self._report = self._session.report
        asked = prompts.join(
            _read(context.stdin_path, "surrogateescape"),
            *(
                prompts.earlier_answer(job, _read(path, "replace"))
                for job, path in progress.answers
            ),
        )
        # An absolute path would lead a model out of its worktree. A plain agent may be no model.
        misled = task.agent.like and place.copied and place.copied[0] in asked
        self._prompt = prompts.join(
            asked,
            prompts.in_a_copy(*place.copied) if place.copied and misled else "",
            place.notes,
            prompts.will_verify(task.verify) if task.verify and self._agent.allows_commands else "",
        )

    def run(self) -> None:
        task = self._task
        transcript = self._first_turn()
        if not task.verify:
            if not transcript.verbatim and not transcript.limit:
                self._session.write_answer(transcript)
            self._require_completion(transcript)
            self._require_work(transcript)
            return
        try:
            for retries_left in range(task.verify_retries, -1, -1):
                self._require_completion(transcript)
                self._session.mark_begun()
                feedback = self._verify(task.verify)
                if feedback is None:
                    return
                if not retries_left or self._session.out_of_dollars:
                    self._report.capped = bool(retries_left)
                    self._session.send()
                    raise self._unverified()
                if not self._report.conversation:
                    feedback = prompts.join(self._prompt, feedback)
                transcript = self._session.turn(feedback, final=False)
        finally:
            if not transcript.limit:
                self._session.write_answer(transcript)

    def _first_turn(self) -> Transcript:
        progress, final = self._progress, not self._task.verify
        carry_on = prompts.carry_on(progress.setback) if progress.began else ""
        known = progress.conversation and carry_on
        transcript = self._session.turn(known or self._prompt, final=final)
        if progress.conversation and transcript.conversation_missing and not self._task.resumes:
            # An agent that was stopped may not have saved it. The work is still in the folder.
            self._session.say("waved: the conversation was not saved; going on in a new one")
            self._report.conversation, self._report.counted = None, Usage()
            return self._session.turn(prompts.join(self._prompt, carry_on), final=final)
        return transcript

    def _require_completion(self, transcript: Transcript) -> None:
        name = self._agent.name
        self._report.limit, self._report.capped = transcript.limit, transcript.capped
        self._session.send()
        if transcript.limit:
            raise Failure(f"{name} is at its limit: {transcript.limit.message}")
        if transcript.capped:
            raise Failure(f"{name} was stopped: {OUT_OF_BUDGET}")
        if transcript.error:
            raise Failure(f"{name} failed: {transcript.error}", self._session.exit_code or 1)

    def _require_work(self, transcript: Transcript) -> None:
        refusal = None if self._task.answer_only else transcript.edit_refusal
        if refusal and not self._changed_files(transcript):
            raise Failure(
                f"{self._agent.name} was refused its edits and changed nothing; "
                f"{refusal.mend} would allow them"
            )
        if not transcript.answer.strip():
            raise Failure(f"{self._agent.name} gave an empty answer")

    def _changed_files(self, transcript: Transcript) -> bool:
        acted = self._progress.began or transcript.tool_calls > len(transcript.refusals)
        return bool(acted) and changed_since(os.getcwd(), self._report.began or 0)

    def _verify(self, command: str) -> str | None:
        """Run the check. What to tell the agent if it failed."""
        self._session.say(f"waved: verifying with {brief(command)}")
        tail = bytearray()

        def on_output(data: bytes) -> None:
            write_all(STDERR, data)
            tail.extend(data)
            del tail[:-FEEDBACK_BYTES]

        code = Child(["/bin/sh", "-c", command], None, on_output).wait()
        output = tail.decode(errors="replace")
        earlier = self._report.verification
        self._report.verification = Verification(
            command=command,
            passed=not code,
            runs=earlier.runs + 1 if earlier else 1,
            exit_code=code,
            output=output[-RECORDED_OUTPUT_CHARS:] if code else "",
        )
        self._session.send()
        self._session.say(f"waved: verification {'failed' if code else 'passed'}")
        return prompts.verification_failed(command, code, output) if code else None

    def _unverified(self) -> Failure:
        check = self._report.verification
        assert check
        reason = f"verification failed: `{brief(check.command)}` exited with {check.exit_code}"
        return Failure(f"{reason}, and {OUT_OF_BUDGET}" if self._report.capped else reason)

    def run_on_terminal(self) -> None:
        launch = self._session.prepare(self._prompt, interactive=True)
        # Ctrl-C is the agent's to act on. A handler, unlike ignoring it, is not inherited.
        for number in (signal.SIGINT, signal.SIGQUIT):
            signal.signal(number, lambda *_: None)
        with open(self._session.prompt_path, "rb") if launch.stdin else nullcontext() as stdin:
            code = subprocess.call(launch.argv, stdin=stdin, env=os.environ | launch.env)
        if code:
            raise Failure(f"{self._agent.name} ended with exit code {code}", code)
        if self._task.verify and self._verify(self._task.verify):
            raise self._unverified()

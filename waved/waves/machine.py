"""The decisions of a wave, without I/O.

    planning ──tasks──► working ─────────────────────────┐
       │ ▲ one repair                                    ▼
       │ └──────────────────── next iteration ◄──────────┤
       └─promise─► checking ──► verifying ──► completed  │
                      └─changed─────┴─failed─────────────┘

Any phase may give way to `stopping`, which lasts until the wave's jobs are gone.

`next_action` says what the state calls for, and the other methods record what happened. It depends
on the state alone, so a daemon that starts again from the last stored state just carries on. An
action either commits together with its record (queueing a job) or is safe to repeat.
"""

from collections.abc import Sequence
from typing import Any

from waved.waves import schedule, stalls
from waved.waves.actions import (
    Action,
    ApplyTask,
    AskPlanner,
    CheckProtected,
    Finish,
    RunVerify,
    StartTask,
    WeighAnswer,
)
from waved.waves.answers import Malformed, PlannedTask, check_plan, read_answer
from waved.waves.excerpts import LONG, SHORT, excerpt
from waved.waves.model import IN_FLIGHT, Detail, Outcome, Setback, WaveState
from waved.waves.paths import relative
from waved_protocol.messages.waves import Ending, TaskState, WaveTask

PLANNER_ATTEMPTS = 2
MAX_REMARKS = 4_000


class Machine:
    def __init__(self, state: WaveState) -> None:
        self.state = state
        self.wave, self.terms, self.memory = state.wave, state.terms, state.memory
        self.events: list[tuple[str, dict[str, Any]]] = []
        """For the caller to publish and clear, in the transaction that stores the state."""

    def jobs(self) -> dict[int, int | None]:
        """The jobs whose outcome is awaited, each with its task's place if it has one."""
        awaited: dict[int, int | None] = {self.wave.job: None} if self.wave.job else {}
        for place, task in self.state.round():
            if task.job and task.state == "queued":
                awaited[task.job] = place
        return awaited

    def next_action(self) -> Action | None:
        """`None` means waiting: for one of `jobs`, or for the conversation's answer."""
        for place, task in self.state.round():
            if task.state == "applying":
                return ApplyTask(place)
        match self.wave.phase:
            case "planning" if self.wave.planner and not self.wave.job:
                return AskPlanner(self.state.money_left)
            case "planning" if self.memory.answer is not None:
                return WeighAnswer(self.memory.answer)
            case "working":
                return schedule.next_start(self.state)
            case "checking":
                return CheckProtected()
            case "verifying" if not self.wave.job:
                return RunVerify()
            case "stopping" if not self.jobs():
                return Finish()
        return None

    def begin(self, now: int, more: int | None = None) -> None:
        """Start, or give an ended wave `more` rounds."""
        wave, memory, terms = self.wave, self.memory, self.terms
        wave.state, wave.reason, wave.finished_at = "running", None, None
        wave.max_iterations = wave.iteration + (more or terms.max_iterations)
        wave.deadline = now + round(terms.max_time * 1000) if terms.max_time else None
        memory.task_limit = len(wave.tasks) + terms.max_tasks
        memory.ending, memory.news, memory.idle_rounds, memory.planner_failures = None, True, 0, 0
        self._emit(
            "wave_resumed" if more else "wave_started",
            goal=excerpt(wave.goal, MAX_REMARKS),
            cwd=wave.cwd,
            max_iterations=wave.max_iterations,
            planner=wave.planner,
            agents=wave.agents,
        )
        self._next_iteration()

    def job_queued(self, job: int) -> None:
        """The planner's job, or the verify command's."""
        self.wave.job = job
        self._emit(f"wave_{self.wave.phase}", job=job)

    def job_ended(self, outcome: Outcome, fingerprint: str) -> None:
        """The planner's job, or the verify command's. Also for one that was refused."""
        job, self.wave.job = self.wave.job, None
        self._spend(outcome.cost)
        if self.wave.phase == "planning":
            self._planner_ended(outcome, fingerprint)
        elif self.wave.phase == "verifying":
            self._verify_ended(job, outcome)

    def _planner_ended(self, outcome: Outcome, fingerprint: str) -> None:
        if outcome.state == "succeeded":
            self.memory.planner_failures = 0
            self.answered(outcome.text, fingerprint)
        elif outcome.state == "cancelled":
            self.end("cancelled", "the planner's job was cancelled")
        else:
            self.memory.planner_failures += 1
            reason = excerpt(outcome.reason or outcome.state, SHORT)
            self._emit("wave_planner_failed", reason=reason)
            if not self._end_if_spent() and self.memory.planner_failures >= PLANNER_ATTEMPTS:
                self.end("planner_failed", reason)

    def warn(self, warning: str) -> None:
        if warning != self.wave.warning:
            self.wave.warning = warning
            self._emit("wave_warning", reason=warning)

    def conversation_answered(self, turn: int, text: str) -> None:
        if self.awaits_conversation() and turn == self.memory.turn:
            self.memory.answer = text

    def awaits_conversation(self) -> bool:
        wave = self.wave
        return wave.phase == "planning" and not wave.planner and self.memory.answer is None

    def conversation_paused(self, reason: str | None) -> None:
        """The conversation has stopped taking its turns, or with `None` takes them again."""
        if reason != self.wave.paused and not self.memory.ending:
            self.wave.paused = reason
            self._emit("wave_paused" if reason else "wave_continued", reason=reason)

    def answered(self, text: str, fingerprint: str) -> None:
        """The planner's answer, and what the folder's files look like as it gives it."""
        self.memory.answer = None
        if self.wave.phase != "planning":
            return
        self.memory.turn += 1
        if not self.memory.repairing:
            stalls.take_stock(self.state, fingerprint)
        try:
            self._follow(text)
        except Malformed as error:
            setback = Setback("malformed", str(error), excerpt(text, MAX_REMARKS))
            self._emit("wave_plan_rejected", reason=str(error), repair=not self.memory.repairing)
            if self.memory.repairing:
                self._set_back(setback)
            elif not self._end_if_spent():
                self.memory.repairing = True
                self._remember(setback)

    def _follow(self, text: str) -> None:
        answer = read_answer(text, self.wave.completion_promise)
        if answer.tasks and self.state.room:
            check_plan(
                answer.tasks,
                agents=self.wave.agents,
                access=self.terms.access,
                room=self.state.room,
                earlier={task.name for task in self.wave.tasks},
            )
        # A conversation has tools of its own, and may spend a round working alone.
        if not (answer.complete or answer.tasks or self.wave.conversation):
            raise Malformed("the answer ends with neither tasks nor the promise")
        self.wave.summary = excerpt(answer.remarks, MAX_REMARKS)
        self.wave.setback, self.memory.setbacks = None, []
        if answer.complete:
            self._emit("wave_promised")
            self._check_promise()
        elif not answer.tasks:
            stalls.note_answer(self.state, answer.remarks, reads=False)
            self._next_iteration()
        elif not self.state.room:
            self.end("out_of_budget", f"all {len(self.wave.tasks)} tasks that it may run are used")
        elif not self._end_if_spent() and not self._end_if_stalled():
            self._start_round(answer.tasks)

    def _start_round(self, planned: Sequence[PlannedTask]) -> None:
        for detail in self.state.details:
            detail.answer = excerpt(detail.answer, SHORT)
        for task in planned:
            self.state.details.append(Detail(prompt=task.prompt))
            self.wave.tasks.append(
                WaveTask(
                    name=task.name,
                    iteration=self.wave.iteration,
                    agent=task.agent or self.wave.agents[0],
                    access=task.access or self.terms.access,
                    after=task.after,
                    with_answers=task.with_answers,
                    files=[relative(path, self.wave.cwd) for path in task.files],
                )
            )
        self.wave.phase = "working"
        self._emit("wave_planned", tasks=[task.name for task in planned])

    def task_queued(self, start: StartTask, job: int) -> None:
        task, detail = self.wave.tasks[start.place], self.state.details[start.place]
        task.state, task.job = "queued", job
        detail.prompt, detail.reserved = "", start.budget or 0
        self._emit("wave_task_started", task=task.name, job=job, agent=task.agent)

    def task_ended(self, place: int, outcome: Outcome) -> None:
        """Also for a task whose job was refused."""
        task, detail = self.wave.tasks[place], self.state.details[place]
        task.cost, task.duration, task.output = outcome.cost, outcome.duration, outcome.output
        detail.reserved = 0
        self.state.keep_answer(place, outcome.text)
        self._spend(outcome.cost)
        if outcome.state == "succeeded":
            stalls.note_answer(self.state, outcome.text, reads=task.access == "read")
            if self.terms.worktrees and task.access != "read":
                task.state = "applying"
                return
        self._settle(place, outcome.state, outcome.reason)
        self._advance_round()

    def task_applied(self, place: int, conflict: str | None) -> None:
        self._settle(place, "conflict" if conflict else "succeeded", conflict)
        self._advance_round()

    def _settle(self, place: int, state: TaskState, reason: str | None) -> None:
        task = self.wave.tasks[place]
        task.state, task.reason = state, excerpt(reason, 2 * SHORT) if reason else None
        self.state.details[place].prompt = ""
        self._emit(
            "wave_task_finished",
            task=task.name,
            job=task.job,
            agent=task.agent,
            state=state,
            reason=task.reason,
            cost=task.cost,
            duration=task.duration,
            output=task.output,
        )
        if state != "succeeded" and self.wave.phase == "working":
            for later, other in self.state.round():
                if other.state == "waiting" and task in schedule.prerequisites(self.state, other):
                    self._settle(later, "skipped", f"task {task.name} did not succeed")

    def _advance_round(self) -> None:
        states = {task.state for _, task in self.state.round()}
        # Even if one task has overspent, those still running may finish within their own shares.
        if self.wave.phase != "working" or not states.isdisjoint(IN_FLIGHT):
            return
        if not self._end_if_spent() and "waiting" not in states:
            self._next_iteration()

    def _check_promise(self) -> None:
        if self.wave.verify:
            self.wave.phase = "verifying"
        if self.terms.protect:
            self.wave.phase = "checking"
        if self.wave.phase == "planning":
            self.end("completed", None)

    def protected_checked(self, changes: Sequence[str]) -> None:
        """`changes` has a line for each protected file that is not as it was at the start."""
        if self.wave.phase != "checking":
            return
        if changes:
            summary = f"protected files were changed: {excerpt(', '.join(changes), SHORT)}"
            self._emit("wave_completion_refused", reason=summary)
            self._set_back(Setback("protected", summary, excerpt("\n".join(changes), MAX_REMARKS)))
        elif self.wave.verify:
            self.wave.phase = "verifying"
        else:
            self.end("completed", None)

    def _verify_ended(self, job: int | None, outcome: Outcome) -> None:
        self._emit("wave_verified", job=job, passed=outcome.state == "succeeded")
        if outcome.state == "succeeded":
            self.end("completed", None)
        else:
            summary = f"the verify command failed: {outcome.reason or outcome.state}"
            self._emit("wave_completion_refused", reason=summary)
            self._set_back(Setback("verify", summary, excerpt(outcome.text, LONG)))
            if job:
                self.wave.setback = f"{summary}; see `wavectl logs {job}`"

    def _remember(self, setback: Setback) -> None:
        # A slip of format must not push out the failure that the planner is answering.
        others = [old for old in self.memory.setbacks if old.kind != setback.kind]
        self.memory.setbacks, self.wave.setback = [*others, setback], setback.summary

    def _set_back(self, setback: Setback) -> None:
        self._remember(setback)
        self._next_iteration()

    def _next_iteration(self) -> None:
        wave = self.wave
        if wave.iteration >= wave.max_iterations:
            self.end("out_of_iterations", f"not done after iteration {wave.iteration}")
        elif not self._end_if_spent() and not self._end_if_stalled():
            wave.iteration += 1
            wave.phase, self.memory.repairing = "planning", False
            self.memory.turn += 1
            self._emit("wave_iteration_started")

    def _end_if_stalled(self) -> bool:
        if stalls.is_stalled(self.state):
            self.end("stalled", f"{self.memory.idle_rounds} rounds in a row changed nothing")
        return self.memory.ending is not None

    def _spend(self, cost: float | None) -> None:
        if cost is not None:
            self.wave.cost = round((self.wave.cost or 0) + cost, 6)

    def _end_if_spent(self) -> bool:
        left = self.state.money_left
        if left is not None and left <= 0:
            self.end("out_of_budget", f"spent ${self.wave.cost:g} of ${self.wave.budget:g}")
        return self.memory.ending is not None

    def end(self, ending: Ending, reason: str | None) -> None:
        """Decide the ending, unless one is decided. The caller then cancels `jobs`."""
        if self.memory.ending:
            return
        self.memory.ending, self.wave.reason, self.wave.phase = ending, reason, "stopping"
        self.memory.answer = self.wave.paused = None
        for place, task in self.state.round():
            if task.state == "waiting":
                self._settle(place, "cancelled", "the wave ended before it could start")

    def finish(self, now: int) -> None:
        wave = self.wave
        assert self.memory.ending
        wave.state, wave.phase, wave.finished_at = self.memory.ending, "ended", now
        duration = (now - wave.started_at) / 1000
        self._emit(
            "wave_finished",
            state=wave.state,
            reason=wave.reason,
            cwd=wave.cwd,
            tasks=len(wave.tasks),
            cost=wave.cost,
            duration=duration,
        )

    def _emit(self, kind: str, **fields: Any) -> None:
        self.events.append(
            (kind, {"wave": self.wave.id, "iteration": self.wave.iteration} | fields)
        )

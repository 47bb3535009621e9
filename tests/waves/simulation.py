"""Drives the wave machine with no daemon: jobs are numbers, and the test says how they end."""

import itertools
import json

import msgspec

from waved.waves import actions
from waved.waves.machine import Machine
from waved.waves.model import Memory, Outcome, Terms, WaveState
from waved.waves.settings import WaveSettings
from waved_protocol.messages.waves import Wave

PROMISE = "<wave-complete>DONE</wave-complete>"


def plan(*tasks):
    """A planner's answer. A task is a name, or its fields; the prompt defaults to the name."""
    fields = [{"name": task} if isinstance(task, str) else task for task in tasks]
    return f"<wave-tasks>{json.dumps([{'prompt': f['name'], **f} for f in fields])}</wave-tasks>"


def limits(**changes):
    defaults = msgspec.structs.asdict(WaveSettings())
    del defaults["template"]
    return Terms(**defaults | changes)


class Simulation:
    def __init__(self, terms=None, **wave):
        defaults = {"planner": "claude", "agents": ["claude"], "base": "commit", "goal": "the goal"}
        record = Wave(
            id=1,
            cwd="/app",
            max_iterations=0,
            completion_promise="DONE",
            started_at=0,
            **defaults | wave,
        )
        self.machine = Machine(WaveState(wave=record, terms=terms or limits(), memory=Memory()))
        self.fingerprint = ""
        self.protected_changes = []
        self.conflicts = set()
        self.events = []
        self.started = []
        self._numbers = itertools.count(1)
        self.machine.begin(0)
        self.settle()

    @property
    def wave(self):
        return self.machine.wave

    def states(self):
        return {task.name: task.state for task in self.wave.tasks}

    def running(self):
        return [task.name for task in self.wave.tasks if task.state == "queued"]

    def settle(self):
        """Do all that is due, restarting from the stored form before every step."""
        while True:
            self.events += self.machine.events
            stored = msgspec.json.encode(self.machine.state)
            self.machine = machine = Machine(msgspec.json.decode(stored, type=WaveState))
            match action := machine.next_action():
                case None:
                    return
                case actions.AskPlanner() | actions.RunVerify():
                    machine.job_queued(next(self._numbers))
                case actions.WeighAnswer(text):
                    machine.answered(text, self.fingerprint)
                case actions.StartTask():
                    self.started.append(action)
                    machine.task_queued(action, next(self._numbers))
                case actions.ApplyTask(place):
                    conflict = self.wave.tasks[place].name in self.conflicts
                    machine.task_applied(place, "kept on its branch" if conflict else None)
                case actions.CheckProtected():
                    machine.protected_checked(self.protected_changes)
                case actions.Finish():
                    machine.finish(1)

    def end_job(self, job, text="", state="succeeded", **fields):
        outcome = Outcome(state=state, text=text, **fields)
        place = self.machine.jobs()[job]
        if place is None:
            self.machine.job_ended(outcome, self.fingerprint)
        else:
            self.machine.task_ended(place, outcome)
        self.settle()

    def answer(self, text="", **fields):
        """End the planner's job, or the verify command's."""
        self.end_job(self.wave.job, text, **fields)

    def finish(self, name, text="", **fields):
        self.end_job(self.machine.state.latest(name).job, text, **fields)

    def round(self, *tasks, text="", **fields):
        self.answer(plan(*tasks))
        while names := self.running():
            self.finish(names[0], text, **fields)

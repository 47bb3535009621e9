import json

import pytest

from tests.support.waiting import until
from waved_protocol.messages.jobs import ListJobs
from waved_protocol.messages.rules import ListRules


class Ruled:
    """A sandbox, and ways to ask what its rules did."""

    def __init__(self, box):
        self.box = box

    def status(self, name):
        return next(rule for rule in self.box.client.call(ListRules()).rules if rule.name == name)

    def jobs(self, name, count):
        """The rule's jobs, ended, once there are at least `count`."""
        request = ListJobs(label=f"rule-{name}")
        until(lambda: len(self.box.client.call(request).jobs) >= count, f"{count} jobs of {name}")
        return [self.box.wait(job.id) for job in self.box.client.call(request).jobs]

    def outputs(self, name, count):
        return [self.box.client.output(job.id).decode() for job in self.jobs(name, count)]

    def events(self, name, count):
        """What a rule that runs `cat` was given."""
        return [json.loads(output) for output in self.outputs(name, count)]


@pytest.fixture
def ruled(sandbox):
    return Ruled(sandbox)

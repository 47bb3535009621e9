"""A user at the Wave double, with a real daemon beside it."""

import contextlib

from tests.support.sandbox import Sandbox
from tests.support.waiting import until
from tests.support.wave.app import WaveDouble
from waved_protocol.messages.jobs import Output


class Desk:
    def __init__(self, box, wave):
        self.box = box
        self.wave = wave

    @property
    def env(self):
        """Of the user's shell in the first block."""
        return self.box.env | self.wave.env() | {"PATH": f"{self.wave.bin}:{self.box.env['PATH']}"}

    def call(self, request, **fields):
        return self.box.client.call(request(**{"env": self.env} | fields))

    def wavectl(self, *arguments, **options):
        return self.box.wavectl(*arguments, env=self.env, **options)

    def submit(self, script, **options):
        return self.box.submit(script, **{"env": self.env} | options)

    def run(self, script, **options):
        """The job's record and its stdout."""
        job = self.box.wait(self.submit(script, **options))
        return job, self.box.client.call(Output(job=job.id)).data.decode()

    def address(self, block):
        return f"wave:{self.wave.workspace}:{block.id}"

    def block(self, address):
        return self.wave.blocks[address.rpartition(":")[2]]

    def event(self, event_type, **fields):
        """The first stored event that has these fields, once there is one."""

        def found():
            return [e for e in self.box.events(event_type) if fields.items() <= e.items()]

        return until(lambda: [e for e in found() if e["type"] == event_type], event_type)[0]


@contextlib.contextmanager
def desk(flavour, config=None, **options):
    with Sandbox() as box, WaveDouble(flavour, **options) as wave:
        yield Desk(box.start(config), wave)

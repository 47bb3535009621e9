"""A client that sits in a rig's first pane."""

import contextlib

import pytest

from tests.support.waiting import PATIENCE, until
from tests.terminals.contract.shells import PROMPT
from waved_protocol.errors import WavedError
from waved_protocol.messages import panes as requests


class Desk:
    def __init__(self, box, rig):
        self.box, self.rig = box, rig
        self.env = box.env | rig.inside
        [self.first] = until(self.panes, "the first pane")
        self.pane = self.first.address
        self.prompted()

    def begin(self):
        self.since = self.box.client.status().seq
        self._before = {pane.address for pane in self.panes()}

    def tidy(self):
        """Close the panes that a test has opened. Runners stay, as they do for users."""
        for pane in self.panes():
            if pane.address not in self._before and pane.job is None:
                with contextlib.suppress(WavedError):
                    self.call(requests.ClosePane, pane=pane.address)
                    self.gone(pane.address)

    def call(self, request, **fields):
        return self.box.client.call(request(env=self.env, **fields))

    def refusal(self, request, **fields):
        with pytest.raises(WavedError) as caught:
            self.call(request, **fields)
        return caught.value

    def wavectl(self, *args, **options):
        return self.box.wavectl(*args, env=self.rig.inside, **options)

    def refuses(self, ability, request, **fields):
        """Whether the terminal lacks this, which it must then say."""
        if ability in self.rig.lacks:
            assert self.refusal(request, **fields).code == "unsupported"
        return ability in self.rig.lacks

    def panes(self, **fields):
        return self.call(requests.ListPanes, **fields).panes

    def find(self, address):
        return next((pane for pane in self.panes() if pane.address == address), None)

    def gone(self, address):
        until(lambda: not self.find(address), f"{address} to close")

    def tabs(self):
        return self.call(requests.ListTabs).tabs

    def read(self, pane=None, **fields):
        return self.call(requests.ReadPane, pane=pane or self.pane, **fields)

    def shows(self, text, pane=None):
        until(lambda: text in self.read(pane).text, f"{text!r} on the screen")

    def prompted(self, pane=None):
        """Editing keys work only once the shell's line editor has drawn its prompt."""
        until(lambda: self.read(pane).text.endswith(PROMPT.strip()), "a prompt")

    def send(self, text="", pane=None, **fields):
        self.call(requests.SendPane, pane=pane or self.pane, text=text, **fields)

    def idle(self, pane=None):
        waited = self.call(requests.WaitPane, pane=pane or self.pane, timeout=PATIENCE)
        assert waited.idle, self.read(pane).text
        return waited

    def run(self, line, pane=None):
        """Type a line that every shell reads alike, and wait for it to finish."""
        self.send(line, pane, enter=True)
        return self.idle(pane)

    def events(self, event_type, **fields):
        """Those of this test so far."""
        events = self.box.events(event_type, since=self.since)
        wanted = {"type": event_type, "terminal": self.rig.kind, **fields}.items()
        return [event for event in events if wanted <= event.items()]

    def event(self, event_type, **fields):
        return until(lambda: self.events(event_type, **fields), f"{event_type} {fields}")[-1]

    def job(self, script, **options):
        return self.box.wait(self.box.submit(script, env=self.env, **options))

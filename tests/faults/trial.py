"""A daemon, a terminal and traffic, and the audit of all three once the traffic has ended."""

import json
import re
import sqlite3
import time
from collections import Counter
from contextlib import ExitStack, closing, suppress

import psutil

from tests.faults import audit, family
from tests.faults.disk import small_disk
from tests.faults.hosts import HOSTS
from tests.faults.traffic import LAST_EVENT, RUNS, Traffic
from tests.support.sandbox import Sandbox
from tests.support.waiting import PATIENCE, alive, until
from waved.client.connection import Connection
from waved.runner.processes import adopt_orphans
from waved_protocol.messages.jobs import ListJobs

CONFIG = """
[jobs]
kill_grace = "200ms"
retry_delay = "50ms"
start_timeout = "10s"
keep_count = {keep_count}
[events]
max_size = "{events_size}"
"""
SHORTAGES = ("Too many open files", "No space left on device")


class Trial:
    def __init__(self, terminal, seed, *, rest, keep_count, events_size, on_small_disk=False):
        self.harm = audit.Harm()
        self.violations = []
        adopt_orphans()
        with ExitStack() as stack:
            self.sandbox = Sandbox()
            stack.callback(self.sandbox.close, check_log=False)
            self.disk = None
            if on_small_disk:
                self.disk = stack.enter_context(small_disk(self.sandbox.state.parent))
            stack.callback(self._kill_what_is_left)
            self.host = HOSTS[terminal](self.sandbox)
            self.host.start()
            limits = CONFIG.format(keep_count=keep_count, events_size=events_size)
            self.sandbox.start(limits + self.host.config)
            self.traffic = Traffic(self.sandbox, terminal, seed, rest)
            self.close = stack.pop_all().close

    def check_pulse(self):
        """Raise if something has died that no fault has killed."""
        server = self.host.server
        assert self.sandbox.daemon.poll() is None, f"the daemon died: {self.sandbox.log[-3000:]}"
        assert server is None or alive(server.pid), "the terminal died"
        assert not self.traffic.crashes, self.traffic.crashes[0]
        family.bury_orphans(spared={self.sandbox.daemon.pid})

    def conclude(self):
        """Let all work end, and return the report."""
        traffic, sandbox = self.traffic, self.sandbox
        traffic.wind_down()
        self._expect("all jobs end", lambda: not any(t.is_alive() for t in traffic.writers), 3)
        if self.host.server:
            self._expect("the user's pane still yields events", self._new_titles())
        self._expect("events are accepted", self._publish_the_end)
        self._expect("subscribers catch up", lambda: not any(t.is_alive() for t in traffic.readers))
        self._expect("no job leaves a process", lambda: not family.of_jobs())
        for folder in (sandbox.state / "markers", sandbox.state / "environments"):
            self._expect(f"{folder.name} are removed", lambda f=folder: not any(f.iterdir()))
        self._expect("removed jobs leave no files", self._every_file_has_a_job)
        self.check_pulse()
        stored = b"".join(Connection(sandbox.socket).event_lines(follow=False)).splitlines()
        sandbox.stop()
        self.host.kill()
        self._expect("all processes end by themselves", lambda: not family.living())
        self.violations += [f"left over: {family.command_of(each)}" for each in family.living()]

        events = [json.loads(line) for line in traffic.subscribers[0].lines]
        signatures = (sandbox.work / RUNS).read_text().splitlines()
        self.violations += [
            *audit.jobs(traffic.orders, signatures, self.harm),
            *audit.streams(traffic.subscribers, stored),
            *audit.publications(events, traffic.acknowledged, traffic.refused),
            *audit.job_events(events, traffic.orders),
            *audit.titles(events),
            *self._database_damage(),
            *self._tracebacks(),
        ]
        records = [order.record for order in traffic.orders if order.record]
        return {
            "terminal": self.host.description,
            "jobs": dict(Counter(record.state for record in records)),
            "jobs_in_panes": sum(record.pane is not None for record in records),
            "slowest_job_seconds": max(map(audit.seconds_to_its_end, records), default=None),
            "jobs_refused": dict(Counter(o.refusal for o in traffic.orders if o.refusal)),
            "events": len(events),
            "titles": len(list(filter(None, audit.ticks(events)))),
            "titles_missed_without_a_gap": audit.titles_missed_without_a_gap(events),
            "violations": self.violations,
        }

    def _expect(self, what, condition, patiences=1):
        try:
            until(lambda: condition() or time.sleep(0.02), what, patiences * PATIENCE)
        except AssertionError:
            self.violations.append(f"not so: {what}")

    def _new_titles(self):
        lines = self.traffic.subscribers[0].lines
        before = len(lines)
        return lambda: any(b'"tick %d ' % self.host.lives in line for line in lines[before:])

    def _publish_the_end(self):
        return not self.sandbox.client.status().notices and self.sandbox.client.publish(LAST_EVENT)

    def _every_file_has_a_job(self):
        known = {str(job.id) for job in self.sandbox.client.call(ListJobs()).jobs}
        return all(path.name.split(".")[0] in known for path in self.sandbox.state.glob("jobs/*/*"))

    def _database_damage(self):
        with closing(sqlite3.connect(self.sandbox.state / "waved.db")) as db:
            return [row for (row,) in db.execute("PRAGMA integrity_check") if row != "ok"]

    def _tracebacks(self):
        """Each different one, but for those that only tell of a shortage."""
        logged = re.findall(r'"exception": ("Traceback(?:[^"\\]|\\.)*")', self.sandbox.log)
        found = set(map(json.loads, logged))
        runners_log = self.sandbox.state / "runners.log"
        for text in (self.sandbox.log, runners_log.read_text(errors="replace")):
            found.update(re.findall(r"^Traceback.*\n(?: .*\n)*.*", text, re.MULTILINE))
        return [text for text in found if not any(shortage in text for shortage in SHORTAGES)]

    def _kill_what_is_left(self):
        for process in family.living():
            with suppress(psutil.Error):
                process.kill()

"""Deals faults in a seeded order while traffic flows.

The seed fixes the order of the faults, their lengths and the jobs. Where a fault lands among the
daemon's steps is up to the machine.
"""

import math
import os
import random
import resource
import signal
import threading
import time
from collections import Counter
from contextlib import ExitStack, closing, contextmanager, suppress

import psutil

from tests.faults import family
from tests.faults.trial import Trial
from tests.support.waiting import until
from waved.core.clock import now_ms

MOMENTARY = ("restart_daemon", "kill_runner", "close_pane", "kill_terminal", "drop_subscriber")
LASTING = (
    "freeze_daemon",
    "freeze_terminal",
    "stall_subscriber",
    "fill_disk",
    "starve_descriptors",
)
FAULTS = MOMENTARY + LASTING
NEED_A_TERMINAL = ("close_pane", "kill_terminal", "freeze_terminal")
SECONDS = (0.1, 0.4, 1.0, 3.0)


class Faults:
    """A method for each fault. Lasting ones are context managers, and overlap with the others."""

    def __init__(self, trial):
        self.trial = trial
        self.sandbox = trial.sandbox
        self.dealt = Counter()
        self._timers = {}

    def deal(self, name, chance):
        if name not in LASTING:
            missed = getattr(self, name)(chance) is False
            self.dealt[name] += not missed
        elif name not in self._timers or not self._timers[name].is_alive():
            stack = ExitStack()
            stack.enter_context(getattr(self, name)(chance))
            self._timers[name] = threading.Timer(chance.choice(SECONDS), stack.close)
            self._timers[name].start()
            self.dealt[name] += 1

    def close(self):
        """Wait until the lasting faults are over."""
        for timer in self._timers.values():
            timer.join()

    def kill_daemon(self, chance):
        self.sandbox.kill()
        if chance.random() < 0.2:
            # Once more, somewhere in its start-up and recovery.
            with self.sandbox.log_file.open("ab") as log:
                starting = self.sandbox.spawn([self.sandbox.bin / "waved"], stderr=log)
            database = str(self.sandbox.state / "waved.db")
            until(lambda: starting.poll() is not None or database in _open_files(starting.pid))
            time.sleep(chance.uniform(0, 0.03))
            starting.kill()
            starting.wait()
            self.dealt["kill_starting_daemon"] += 1
        self.sandbox.start()

    def restart_daemon(self, chance):
        assert self.sandbox.stop() == 0, self.sandbox.log[-3000:]
        self.sandbox.start()

    def kill_runner(self, chance):
        return self._kill_one(family.runners(), chance)

    def close_pane(self, chance):
        """A pane closes when its first process ends."""
        ours, leaders = {process.pid: process for process in family.living()}, {}
        for name, runner in family.runners().items():
            with suppress(OSError, KeyError):
                if os.readlink(f"/proc/{runner.pid}/fd/0").startswith("/dev/pts/"):
                    leaders[name] = ours[os.getsid(runner.pid)]
        return self._kill_one(leaders, chance)

    def _kill_one(self, victims, chance):
        if not victims:
            return False
        name = chance.choice(sorted(victims))
        self.trial.harm.runners.add(name)
        with suppress(psutil.NoSuchProcess):
            victims[name].kill()
        return True

    def kill_terminal(self, chance):
        self.trial.harm.runners.update(family.runners())
        self.trial.host.kill()
        self.trial.harm.runners.update(family.runners())
        time.sleep(chance.uniform(0, 0.5))
        self.trial.host.start()

    def drop_subscriber(self, chance):
        chance.choice(self.trial.traffic.subscribers).dropped = True

    def freeze_daemon(self, chance):
        return _frozen(psutil.Process(self.sandbox.daemon.pid))

    def freeze_terminal(self, chance):
        return _frozen(self.trial.host.server)

    @contextmanager
    def stall_subscriber(self, chance):
        subscriber = chance.choice(self.trial.traffic.subscribers)
        subscriber.reading.clear()
        yield
        subscriber.reading.set()

    @contextmanager
    def fill_disk(self, chance):
        period = [now_ms(), math.inf]
        self.trial.harm.full_disks.append(period)
        self.trial.disk.fill()
        yield
        self.trial.disk.free()
        period[1] = now_ms()

    @contextmanager
    def starve_descriptors(self, chance):
        """Leave the daemon none, or so few that it fails half way through something."""
        daemon = psutil.Process(self.sandbox.daemon.pid)
        usual = daemon.rlimit(resource.RLIMIT_NOFILE)
        daemon.rlimit(resource.RLIMIT_NOFILE, (daemon.num_fds() + chance.randint(-4, 2), usual[1]))
        yield
        # What the daemon started meanwhile has inherited the limit.
        for process in family.living():
            with suppress(psutil.Error):
                if process.rlimit(resource.RLIMIT_NOFILE)[0] < 100:
                    process.rlimit(resource.RLIMIT_NOFILE, usual)


def _open_files(pid):
    with suppress(psutil.Error):
        return [file.path for file in psutil.Process(pid).open_files()]
    return []


@contextmanager
def _frozen(process):
    process.send_signal(signal.SIGSTOP)
    yield
    with suppress(psutil.NoSuchProcess):
        process.send_signal(signal.SIGCONT)


def storm(terminal, seed, kills, rounds, without, minutes, on_small_disk):
    """Each round is one of each fault, shuffled with its share of the kills."""
    without = {*without, *NEED_A_TERMINAL * (terminal == "local")}
    without |= set() if on_small_disk else {"fill_disk"}
    chance, plan = random.Random(seed), []
    for number in range(rounds):
        deck = [name for name in FAULTS if name not in without]
        deck += ["kill_daemon"] * len(range(number, kills, rounds))
        plan += chance.sample(deck, len(deck))
    deadline = time.monotonic() + 60 * minutes
    limits = {"keep_count": 1000, "events_size": "48MB"}
    with closing(Trial(terminal, seed, rest=0.05, on_small_disk=on_small_disk, **limits)) as trial:
        with closing(Faults(trial)) as faults:
            for step, name in enumerate(plan):
                if time.monotonic() > deadline:
                    trial.violations.append(f"out of time after {step} of {len(plan)} faults")
                    break
                time.sleep(chance.uniform(0, 0.4))
                trial.check_pulse()
                faults.deal(name, random.Random(chance.random()))
        return {"seed": seed, "faults": dict(faults.dealt), **trial.conclude()}

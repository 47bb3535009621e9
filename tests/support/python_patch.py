"""Runs code at the start of every Python process of a sandbox's daemon, to inject faults."""

_ADJUSTABLE_CLOCK = """
import time

real_time_ns = time.time_ns

def get_time_ns():
    with open({path!r}) as file:
        return real_time_ns() + int(file.read()) * 10**9

time.time_ns, time.time = get_time_ns, lambda: get_time_ns() / 1e9
"""


def install_python_patch(sandbox, source):
    """Call before the daemon starts. The daemon passes `PYTHONPATH` on to its runners."""
    directory = sandbox.root / "patch"
    directory.mkdir(exist_ok=True)
    (directory / "sitecustomize.py").write_text(source)
    sandbox.env |= {"PYTHONPATH": str(directory)}


class AdjustableClock:
    """Shifts the wall clock as Python's `time` module reports it; no other clock moves."""

    def __init__(self, sandbox):
        self._path = sandbox.root / "clock-offset"
        self.set_offset(0)
        install_python_patch(sandbox, _ADJUSTABLE_CLOCK.format(path=str(self._path)))

    def set_offset(self, seconds):
        self._path.with_suffix(".new").write_text(str(seconds))
        self._path.with_suffix(".new").replace(self._path)

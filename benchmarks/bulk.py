"""Much output and much input, beside the same programs run directly."""

import os
import statistics
import subprocess

import psutil

from benchmarks.measure import Row, command, daemon, over, timed

BYTES = 200_000_000


def _source(box):
    path = box.work / "source"
    with path.open("wb") as file:
        for _ in range(200):
            file.write(os.urandom(BYTES // 200))
    return path


def _medians_from_clean(box, actions, rounds):
    """No run pays for writing out, or removing, what an earlier one left."""
    samples = {name: [] for name in actions}
    for _ in range(rounds):
        for name, action in actions.items():
            (box.work / "copy").unlink(missing_ok=True)
            box.wavectl("clean")
            os.sync()
            samples[name].append(timed(action))
    return {name: statistics.median(times) for name, times in samples.items()}


def much_output():
    with daemon() as box:
        source, copy = _source(box), box.work / "copy"
        run = command(box.env, "wavectl", "run", "--", "cat", source, stdout=copy)
        cat = command(box.env, "cat", source, stdout=copy)
        sync = command(box.env, "sync", copy)
        piped = command(box.env, "sh", "-c", 'cat "$0" | cat', source, stdout=copy)
        actions = {"cat": cat, "synced": lambda: (cat(), sync()), "piped": piped, "run": run}
        took = _medians_from_clean(box, actions, 21)
        assert copy.read_bytes() == source.read_bytes()
        work = "200 MB of output through `run`, into a file"
        yield over(work, took["run"], "`cat`", took["cat"])
        yield over(work, took["run"], "`cat`, then `sync`", took["synced"])
        yield over(work, took["run"], "`cat`, through a pipe", took["piped"])
        peak = max(map(_peak_memory, box.processes()))
        yield Row(f"{work}: most memory in the daemon or runner", f"{peak / 1e6:.0f} MB")

        argv = ["cat", str(source)]
        actions = {
            "client": lambda: _check_size(len(box.client.run(argv, env=box.env).stdout)),
            "subprocess": lambda: _check_size(len(subprocess.check_output(argv))),
        }
        took = _medians_from_clean(box, actions, 5)
        work = "200 MB of output, the Python client"
        yield over(work, took["client"], "`subprocess.check_output`", took["subprocess"])


def much_input():
    def count(text):
        return lambda: _check_size(int(subprocess.check_output(text, shell=True, env=box.env)))

    with daemon() as box:
        _source(box)
        ways = {
            "piped into `run`": "cat source | wavectl run -c 'cat | wc -c'",
            "with `run --stdin FILE`": "wavectl run --stdin source -c 'cat | wc -c'",
            "direct": "cat source | cat | wc -c",
        }
        took = _medians_from_clean(box, {way: count(text) for way, text in ways.items()}, 5)
        direct = took.pop("direct")
        for way, ours in took.items():
            yield over(f"200 MB of input, {way}", ours, "a plain pipe", direct)


def _check_size(size):
    assert size == BYTES


def _peak_memory(process: psutil.Process):
    with open(f"/proc/{process.pid}/status") as status:
        return next(int(line.split()[1]) * 1024 for line in status if line.startswith("VmHWM"))

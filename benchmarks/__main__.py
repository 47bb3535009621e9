"""Run waved and its peers side by side, and print a Markdown table."""

import argparse
import os
import platform
import sys

from benchmarks import agents, bulk, events, jobs, scale, terminals
from benchmarks.measure import Row

BENCHMARKS = [
    jobs.one_job,
    jobs.many_jobs,
    bulk.much_output,
    bulk.much_input,
    events.fan_out,
    events.event_clients,
    events.mux_latency,
    terminals.in_traash,
    terminals.in_tmux,
    agents.delegation,
    agents.wave_round,
    agents.mcp,
    scale.full_store,
]


def main():
    names = {benchmark.__name__.replace("_", "-"): benchmark for benchmark in BENCHMARKS}
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"some of: {', '.join(names)}")
    chosen = parser.parse_args().names or names
    if unknown := set(chosen) - set(names):
        parser.error(f"there is no benchmark {unknown.pop()}")
    machine = f"{os.cpu_count()} cores, {platform.system()} {platform.machine()}"
    print(f"{machine}, Python {platform.python_version()}, load {os.getloadavg()[0]:.1f}\n")
    _print(Row("work", "waved", "beside", "takes", "waved is"))
    _print(["---"] * len(Row._fields))
    for name in chosen:
        for row in names[name]():
            _print(row)


def _print(cells):
    print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    sys.exit(main())

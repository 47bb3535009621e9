"""Trivial jobs, one at a time and by the thousand."""

import asyncio
import itertools
import json
import sys

import uvloop

from benchmarks import peers
from benchmarks.measure import against, command, daemon, medians, missing, over, rates, timed
from waved.client import AsyncClient

MANY, SLOTS, PUEUE_MANY = 1000, 4, 40

_keys = itertools.count()


def submit_line(box):
    """As a real client sends it: with an environment and a fresh key."""
    request = {"op": "submit", "argv": ["true"], "cwd": str(box.work), "env": box.env}
    start = json.dumps(request)[:-1].encode()
    return lambda: b'%s,"key":"%012d"}\n' % (start, next(_keys))


def run_over_socket(raw, line):
    raw.socket.sendall(line())
    job = raw.receive()["result"]["id"]
    assert raw.ask(op="wait", job=job)["result"]["state"] == "succeeded"


def one_job():
    with daemon() as box, box.connect() as raw:
        line, tsp, pueue = submit_line(box), peers.task_spooler(box, 1), peers.pueue(box, 1)
        run = command(box.env, "wavectl", "run", "--", "true")
        python = command(box.env, sys.executable, "-c", "pass")
        cli = medians({"run": run, "python": python}, 100)
        actions = {
            "socket": lambda: run_over_socket(raw, line),
            "client": lambda: box.client.run(["true"], env=box.env),
        }
        if tsp:
            actions["tsp"] = command(tsp, "tsp", "-f", "true")
        open_socket = medians(actions, 500)

        work = "one job, `wavectl run -- true`"
        yield over(work, cli["run"], "`python -c pass`", cli["python"])
        if pueue:
            add = command(pueue, "pueue", "add", "--immediate", "--follow", "--", "true")
            yield against(work, cli["run"], "pueue", medians({"": add}, 10)[""])
        else:
            yield missing(work, "pueue")
        if not tsp:
            yield missing(work, "task-spooler")
            return
        yield against(work, cli["run"], "task-spooler", open_socket["tsp"])
        for name, way in (("socket", "an open socket"), ("client", "the Python client")):
            yield against(f"one job, {way}", open_socket[name], "task-spooler", open_socket["tsp"])


def many_over_socket(box, count):
    line = submit_line(box)
    with box.connect() as raw:
        raw.socket.sendall(b"".join(line() for _ in range(count)))
        jobs = [raw.receive()["result"]["id"] for _ in range(count)]
        raw.socket.sendall(b"".join(b'{"op":"wait","job":%d}\n' % job for job in jobs))
        assert all(b'"state":"succeeded"' in raw.reader.readline() for _ in jobs)


async def _many_by_client(box):
    async with AsyncClient(box.socket) as client:
        done = await asyncio.gather(*(client.run(["true"], env=box.env) for _ in range(MANY)))
    assert all(each.job.state == "succeeded" for each in done)


def many_jobs():
    with daemon() as box:
        tsp, pueue = peers.task_spooler(box, SLOTS), peers.pueue(box, SLOTS)

        def shell(env, text):
            return command(env, "sh", "-c", text)

        actions = {
            "socket": lambda: many_over_socket(box, MANY),
            "client": lambda: uvloop.run(_many_by_client(box)),
            "xargs": shell(box.env, f"seq {MANY} | xargs -P{SLOTS} -n1 true"),
        }
        if tsp:
            loop = f"for n in $(seq {MANY}); do tsp true; done; tsp -w; tsp -C"
            actions["tsp"] = shell(tsp, loop)
        took = medians(actions, 5, warm_up=1)
        work = f"{MANY:,} jobs, {SLOTS} slots"
        for name, way in (("socket", "socket"), ("client", "asyncio client")):
            if tsp:
                yield rates(f"{work}, {way}", MANY, took[name], "task-spooler", took["tsp"])
            else:
                yield missing(f"{work}, {way}", "task-spooler")
        yield rates(f"{work}, socket", MANY, took["socket"], "`xargs -P4`", took["xargs"])
        if pueue:
            loop = f"for n in $(seq {PUEUE_MANY}); do pueue add true; done; pueue wait"
            theirs = timed(shell(pueue, loop))
            peer = f"pueue ({PUEUE_MANY} jobs)"
            yield rates(f"{work}, socket", MANY, took["socket"], peer, theirs, PUEUE_MANY)
        else:
            yield missing(work, "pueue")

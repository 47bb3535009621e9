"""A store that has been used hard, beside an empty one."""

from benchmarks.jobs import many_over_socket, submit_line
from benchmarks.measure import Row, command, daemon, medians, ms, over, timed

JOBS, EVENTS = 100_000, 1_000_000


def _fill(box):
    for _ in range(JOBS // 1000):
        many_over_socket(box, 1000)
    with box.connect() as raw:
        while box.client.status().seq < EVENTS:
            raw.ask(op="publish", events=[{"name": "filler", "data": {"n": 1}}] * 100)


def _actions(box, raw):
    line = submit_line(box)

    def over_socket(request):
        return lambda: (raw.socket.sendall(request()), raw.reader.readline())

    return {
        "`wavectl list`": command(box.env, "wavectl", "list"),
        "`wavectl status`": command(box.env, "wavectl", "status"),
        "`wavectl submit`": command(box.env, "wavectl", "submit", "--", "true"),
        "`status` over the socket": over_socket(lambda: b'{"op":"status"}\n'),
        "`submit` over the socket": over_socket(line),
    }


def full_store():
    with daemon() as full, daemon() as empty:
        _fill(full)
        full.stop()
        start = timed(full.start)
        stored = f"{JOBS:,} jobs and {EVENTS:,} events stored"
        with full.connect() as to_full, empty.connect() as to_empty:
            when_fulls, when_empties = _actions(full, to_full), _actions(empty, to_empty)
            for name in when_fulls:
                took = medians({"full": when_fulls[name], "empty": when_empties[name]}, 100)
                yield over(f"{name}, {stored}", took["full"], "an empty store", took["empty"])
        empty.stop()
        yield over(f"the daemon's start, {stored}", start, "an empty store", timed(empty.start))
        replay = timed(command(full.env, "wavectl", "events", "--no-follow"))
        yield Row("`wavectl events --no-follow`, a million events", ms(replay))

"""Whatever an agent prints, the run gets a report that the daemon can read, and harmless progress.

An input is the agent's name on a line, then lines in the format of the recordings.
"""

from tests.agents.record import AGENTS, RECORDED
from tests.fuzz.inputs import pieces
from waved.agents.catalog import agent_for, built_in
from waved.agents.task import Options, Report, Usage
from waved_protocol import codec

SEEDS = [
    path.name.partition("-")[0].encode() + b"\n" + path.read_bytes()
    for path in sorted(RECORDED.iterdir())
]

_reports = codec.Decoder(Report)


def check(data):
    first, *lines = data.split(b"\n")
    name = first.decode(errors="replace")
    if name not in AGENTS:
        return
    run = agent_for(built_in(name)).transcript(Options(), Usage())
    for line in lines:
        mark, _, printed = line.partition(b" ")
        for piece in pieces(printed + b"\n") if len(printed) < 100 else [printed + b"\n"]:
            (run.feed_errors if mark == b"err" else run.feed)(piece * (mark != b"exit"))
    run.close(0 if b"exit 0" in lines else 1)

    assert isinstance(run.answer, str)
    assert run.take_progress().replace("\n", "").isprintable()
    assert run.error is None or run.error.isprintable()
    assert run.complete or run.error
    report = Report(
        conversation=run.conversation,
        used=Usage().plus(run.usage),
        refusals=list(dict.fromkeys(run.refusals)),
        limit=run.limit,
    )
    assert _reports.decode(codec.encode(report)) == report
    assert "\0" not in (run.conversation or "")

"""The words of notifications."""

from waved.terminals.base import PaneAddress
from waved.terminals.capabilities import Notice
from waved_protocol.messages.jobs import Job
from waved_protocol.text import printable
from waved_protocol.units import format_duration


def notice(title: str, message: str, failed: bool, pane: PaneAddress | None = None) -> Notice:
    """Control characters and stray bytes are spelled out; the message keeps its lines."""
    lines = map(printable, message.expandtabs().splitlines())
    return Notice(title=printable(title), message="\n".join(lines), failed=failed, pane=pane)


def job_notice(job: Job, pane: PaneAddress | None) -> Notice:
    took = "" if job.duration is None else f" after {format_duration(job.duration)}"
    title = f"job {job.id} {job.state.replace('_', ' ')}{took}"
    what = job.label or job.title
    message = f"{what}: {printable(job.reason, 300)}" if job.reason else what
    return notice(title, message, job.state != "succeeded", pane)

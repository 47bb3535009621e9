"""From what a `view` request names to the file or the URL that is shown."""

import os
import re
import stat

from waved.jobs.jobs import Jobs
from waved.terminals.capabilities import Preview
from waved_protocol.errors import WavedError
from waved_protocol.messages.jobs import Stream
from waved_protocol.messages.views import View
from waved_protocol.text import printable

_URL = re.compile(r"https?://[^\x00-\x20\x7f]+", re.IGNORECASE)


def subject_of(request: View, jobs: Jobs) -> Preview:
    if [request.file, request.url, request.job].count(None) != 2:
        raise WavedError("bad_request", "give exactly one of file, url and job")
    if request.stream and request.job is None:
        raise WavedError("bad_request", "only a job has a stdout and a stderr to choose from")
    if request.message is not None and not request.ai:
        raise WavedError("bad_request", "--message needs --ai")
    if "\0" in (request.message or ""):
        raise WavedError("bad_request", "the message holds a NUL character")
    if request.url is not None:
        if not _URL.fullmatch(request.url):
            raise WavedError("bad_request", f"{request.url[:200]!r} is not an http or https URL")
        if request.ai:
            raise WavedError("bad_request", "--ai takes a file or a job, not a URL")
        return Preview(subject=request.url, is_url=True)
    if request.job is not None:
        path = _output(jobs, request.job, request.stream)
    else:
        path = _readable(request.file or "")
    return Preview(subject=path, ai=request.ai, message=request.message)


def _readable(path: str) -> str:
    if not path.startswith("/") or "\0" in path:
        raise WavedError("bad_request", f"file must be an absolute path, not {path!r}")
    try:
        mode = os.stat(path).st_mode
    except OSError as error:
        raise WavedError("not_found", f"{printable(path)}: {error.strerror}") from None
    if not (stat.S_ISREG(mode) or stat.S_ISDIR(mode)):
        raise WavedError("bad_request", f"{printable(path)} is not a file; save it to one first")
    if not os.access(path, os.R_OK):
        raise WavedError("denied", f"{printable(path)} cannot be read")
    return path


def _output(jobs: Jobs, number: int, stream: Stream | None) -> str:
    job = jobs.table.get(number).job
    for name in [stream] if stream else ["stdout", "stderr"]:
        path = jobs.files.output(job.id, job.attempt, name)
        if os.path.exists(path) and os.path.getsize(path):
            return path
    raise WavedError("not_found", f"job {job.id} ({job.state}) has no {stream or 'output'}")

"""The one line that makes a new pane's shell run something else, be it bash, zsh or fish."""

import re
import shlex
from collections.abc import Mapping, Sequence

from waved_protocol.errors import WavedError

# A terminal holds 4095 bytes for a shell that is still starting, and the line shares one read of
# the server's with the frames around it.
MAX_LINE_BYTES = 3800

_SPECIAL = re.compile(rb"[^A-Za-z0-9 /._:,+@=;&-]")


def typed_line(
    argv: Sequence[str], cwd: str | None = None, env: Mapping[str, str] | None = None
) -> bytes:
    """Replaces the shell with `argv`, or with a new shell if that is empty.

    The shells quote differently and their line editors act on control characters, so all but
    plain characters are spelled in octal, for /bin/sh to put together. The leading space and the
    empty HISTFILE keep the line out of the history; `eval` keeps fish from refusing the line.
    """
    steps = ["unset HISTFILE"]
    if cwd is not None:
        steps.append(shlex.join(["cd", cwd]))
    steps += (shlex.join(["export", f"{name}={value}"]) for name, value in (env or {}).items())
    steps.append("exec " + (shlex.join(argv) or '"${SHELL:-/bin/sh}"'))
    script = " && ".join(steps).encode(errors="surrogateescape")
    spelled = _SPECIAL.sub(lambda match: b"\\%03o" % match[0][0], script)
    line = b""" eval HISTFILE= 2>/dev/null; exec /bin/sh -c 'eval "$(printf "%s")"'\r""" % spelled
    if len(line) > MAX_LINE_BYTES:
        message = (
            f"traa.sh takes a command as one typed line of at most {MAX_LINE_BYTES} bytes, and "
            f"this one needs {len(line)}; put it in a script, or run it as a job"
        )
        raise WavedError("bad_request", message)
    return line

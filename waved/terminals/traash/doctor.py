"""What `wavectl doctor` says about a traa.sh."""

from collections.abc import Iterator

from waved.terminals.base import PaneAddress
from waved.terminals.traash.config import TraashConfig
from waved.terminals.traash.mux import Mux
from waved.terminals.traash.roster import Roster
from waved_protocol.messages.daemon import Finding

_SHELL_MEND = (
    'add `eval "$(wavectl shell-init bash)"` to ~/.bashrc, the same with zsh to ~/.zshrc, or '
    "`wavectl shell-init fish | source` to config.fish"
)


def findings(name: str, config: TraashConfig, mux: Mux, runners: set[PaneAddress]) -> list[Finding]:
    subject = f"terminal {name}"
    if not (mux.connected and mux.roster):
        if config == TraashConfig() and mux.endpoint.identity() is None:
            return [Finding("ok", subject, f"traa.sh is not running (no {mux.endpoint})")]
        mend = "start traa.sh (`traash --server` needs no window), or check this terminal's address"
        return [Finding("warning", subject, f"not connected: {mux.problem}", mend)]
    summary = f"traa.sh on {mux.endpoint}: {len(mux.roster.sessions)} session(s)"
    result = [Finding("ok", subject, f"{summary}, keeper pid {mux.link.pid}")]
    if mux.link.pid is None:
        message = "the keeper is not running, so traa.sh may die if the daemon does"
        result = [Finding("problem", subject, message, "see the daemon's log for keeper_failed")]
    result += (Finding("warning", subject, *each) for each in _warnings(config, mux.roster))
    return [*result, _shell_integration(name, mux.roster, runners)]


def _warnings(config: TraashConfig, roster: Roster) -> Iterator[tuple[str, str]]:
    listing = roster.control.saved.listing
    for session, problem in sorted(roster.problems.items()):
        mend = "set or mend this terminal's `password_file`, or leave it out of `sessions`"
        yield f"session {session!r} is not watched: {problem}", mend
    if not listing.complete:
        message = "traa.sh cuts its list of sessions at 511 bytes, which hides the oldest"
        yield message, "close some sessions, or give them shorter names"
    for session in sorted(set(config.sessions or ()) - {*listing.names, *roster.sessions}):
        yield f"there is no session {session!r}", "start it, or mend its name in `sessions`"
    if listing.encrypted and config.takes_jobs:
        message = "an encrypted session is open, so jobs submitted inside traa.sh run headless"
        yield message, "pass --on to show a job in a pane anyway"
    if config.host not in (None, "localhost", "127.0.0.1", "::1"):
        message = "traa.sh has no TLS: passwords and output cross the network as they are"
        yield message, "connect through an ssh tunnel"


def _shell_integration(name: str, roster: Roster, runners: set[PaneAddress]) -> Finding:
    subject = f"shell integration in {name}"
    states = [
        tracker.state
        for session in roster.sessions.values()
        for pane_id, tracker in session.layout.trackers.items()
        if session.address(pane_id) not in runners
    ]
    if any(state.exit_code is not None for state in states):
        return Finding("ok", subject, "shells report their commands and exit codes")
    if any(state.integrated or state.cwd for state in states):
        message = "shells mark their prompts, but none has reported an exit code yet"
    else:
        message = "no shell marks its commands, so there is no command_finished"
    return Finding("warning", subject, message, _SHELL_MEND)

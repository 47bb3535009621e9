"""Where a caller sits. No variable names its session, so any doubt counts as an encrypted one."""

import time

from waved.terminals.base import Affinity, Caller
from waved.terminals.traash.config import saved_sessions
from waved.terminals.traash.roster import Roster

PANE_VARIABLE = "TRAASH_SHELL_INTEGRATION"
# An encrypted session is saved when it is made, which may be after the latest list.
_RECENTLY = 120.0


def caller_affinity(caller: Caller, roster: Roster | None, takes_jobs: bool) -> Affinity:
    """`roster` is `None` while the terminal is not connected."""
    in_traash = PANE_VARIABLE in caller.env
    listing = roster.control.saved.listing if roster else None
    if roster and listing and (in_traash or listing.encrypted) and roster.shells.above(caller.pid):
        saved = saved_sessions(caller.env).values()
        unlisted = any(not listing.complete or time.time() - at < _RECENTLY for at in saved)
        if listing.encrypted or unlisted:
            return Affinity.PRIVATE
        return Affinity.INSIDE if takes_jobs else Affinity.NONE
    # Another traa.sh window, or a program such as tmux that has left its pane's process tree.
    if in_traash and ((listing and listing.encrypted) or saved_sessions(caller.env)):
        return Affinity.PRIVATE
    return Affinity.AVAILABLE if roster and takes_jobs else Affinity.NONE

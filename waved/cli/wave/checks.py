"""Asks the daemon what stands in a wave's way."""

from __future__ import annotations

from waved.client.connection import Connection
from waved_protocol.errors import WavedError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def preflight(fields: dict[str, Any]) -> list[dict[str, Any]]:
    """The daemon is started, as a wave would start it. One that cannot be is a finding."""
    try:
        diagnosis = Connection(autostart=True).request("wave_preflight", **fields)
    except WavedError as error:
        if error.code != "unavailable":
            raise
        what, _, mend = error.message.partition("; ")
        return [{"level": "problem", "subject": "daemon", "message": what, "mend": mend or None}]
    findings: list[dict[str, Any]] = diagnosis["findings"]
    return findings

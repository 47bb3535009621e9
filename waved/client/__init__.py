"""Clients of the daemon: `Client` blocks, `AsyncClient` is for asyncio.

They are imported on first use, since `wavectl` shares this package and needs neither.
"""

import importlib

from waved_protocol.errors import WavedError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from waved.client.aio import AsyncClient
    from waved.client.calls import Completed
    from waved.client.sync import Client

__all__ = ["AsyncClient", "Client", "Completed", "WavedError"]

_MODULES = {"AsyncClient": "aio", "Client": "sync", "Completed": "calls"}


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)

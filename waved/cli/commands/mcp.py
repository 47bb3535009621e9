"""Serve waved to an agent, as an MCP server on stdin and stdout.

  claude mcp add waved -- wavectl mcp
  codex mcp add waved -- wavectl mcp

It needs waved's `mcp` extra, which is the official SDK.
"""

import argparse
import sys

from waved_protocol.errors import WavedError


def configure(parser: argparse.ArgumentParser) -> None:
    pass


def run(args: argparse.Namespace) -> int:
    try:
        from waved.mcp.server import serve
    except ImportError as error:
        mend = f"install it with {sys.executable} -m pip install 'mcp>=2.4,<3'"
        raise WavedError("unavailable", f"the MCP SDK is missing ({error}); {mend}") from None
    serve()
    return 0

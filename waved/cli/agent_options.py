"""The arguments of every command that starts agents, and the reading of prompts."""

from __future__ import annotations

import argparse

from waved_protocol.errors import WavedError
from waved_protocol.lines import MAX_LINE_BYTES

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def dollars(text: str) -> float:
    amount = float(text.removeprefix("$"))
    if not 0 < amount < float("inf"):
        raise argparse.ArgumentTypeError("give an amount above 0, such as 2.50")
    return amount


def agent_names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]


def add_agent_options(parser: argparse._ActionsContainer) -> None:
    add = parser.add_argument
    add("--model", help="the model, by the agent's own name for it")
    add("--access", choices=("read", "edit", "full"), help="what it may do (default: edit)")
    add("--allow", action="append", metavar="COMMAND", help="let it run this command; repeatable")
    add("--budget", type=dollars, metavar="USD", help="stop it when it has cost this much")


def agent_fields(args: argparse.Namespace) -> dict[str, Any]:
    return {name: getattr(args, name) for name in ("model", "access", "allow", "budget")}


def read_text(path: str, option: str) -> str:
    """A file that a person saved, or with `-` exactly what is on stdin."""
    try:
        if path == "-":
            with open(0, encoding="utf-8", errors="surrogateescape", newline="") as stream:
                text = stream.read(MAX_LINE_BYTES)
        else:
            with open(path, encoding="utf-8-sig") as file:
                text = file.read(MAX_LINE_BYTES)
    except OSError as error:
        problem = f"cannot read {path}: {error.strerror}"
        raise WavedError("bad_request", f"{problem}; check the path given to {option}") from None
    except UnicodeDecodeError:
        raise WavedError("bad_request", f"{path} is not UTF-8 text; save it as UTF-8") from None
    if len(text) >= MAX_LINE_BYTES:
        raise WavedError("too_large", "a prompt may hold 16 MiB; let the agent read it as a file")
    return text

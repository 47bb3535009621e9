"""Turns request lines into calls of handlers, and their results into reply lines."""

import asyncio
import functools
import inspect
import json
import operator
import re
from collections.abc import Callable, Iterable
from typing import Any

import msgspec
import structlog

from waved.core.descriptors import SHORTAGES
from waved.core.tasks import spawn
from waved.daemon.feature import Feature, Provisional, Route
from waved.daemon.peer import Peer
from waved.store.journal import Journal
from waved_protocol import codec
from waved_protocol.errors import WavedError
from waved_protocol.lines import MAX_LINE_BYTES, encode_line
from waved_protocol.messages.base import Request
from waved_protocol.text import printable
from waved_protocol.units import format_size

log = structlog.get_logger()

TASKS_PER_TURN = 8

# How msgspec reports a value outside its limits.
_VIOLATED_BOUND = re.compile(
    r"Expected `(?P<type_name>\w+)` (?:of length )?(?P<comparison>[<>]=?) (?P<limit>\S+)"
)
_LENGTH_UNITS = {"array": "items", "str": "characters"}
_BOUND_WORDS = {"<=": "at most", ">=": "at least", "<": "less than", ">": "more than"}

Handler = Callable[[Any, Peer], Any]


class Router:
    def __init__(self, journal: Journal, features: Iterable[Feature]) -> None:
        self._journal = journal
        self._loop = asyncio.get_running_loop()
        self._routes: dict[type, tuple[Handler, bool]] = {}
        for feature in features:
            for name in dir(type(feature)):
                route = getattr(getattr(type(feature), name), "route", None)
                if isinstance(route, Route):
                    self._routes[route.request] = (getattr(feature, name), route.writes)
        self._asynchronous = {
            request
            for request, (handler, _) in self._routes.items()
            if inspect.iscoroutinefunction(handler)
        }
        self._decoder = codec.Decoder[Request[Any]](functools.reduce(operator.or_, self._routes))

    def receive(self, peer: Peer, lines: Iterable[bytes | None]) -> None:
        """Takes some of the lines. Jobs go on between the turns of a long pipeline."""
        deferring, started = False, 0
        for line in lines:
            if line is not None and (not line or line.isspace()):
                continue
            peer.unanswered += 1
            try:
                request = self._decode(line)
            except _Undecodable as error:
                self._refuse(peer, error.request_id, error)
                continue
            # A coroutine starts in the next turn, and what follows it must not overtake it.
            if deferring and type(request) not in self._asynchronous:
                self._loop.call_soon(self._call, peer, request)
            elif self._call(peer, request):
                deferring, started = True, started + 1
                if started == TASKS_PER_TURN:
                    return

    def _decode(self, line: bytes | None) -> Request[Any]:
        if line is None:
            raise _Undecodable("too_large", f"a line may hold {format_size(MAX_LINE_BYTES)}")
        try:
            if not line.isascii():
                line = line.decode("utf-8-sig").encode()
            return self._decoder.decode(line)
        except UnicodeError as error:
            raise _Undecodable("bad_request", f"the line is not UTF-8: {error}", line) from None
        except RecursionError:
            raise _Undecodable("bad_request", "the JSON is nested too deeply", line) from None
        except msgspec.DecodeError as error:
            raise _Undecodable("bad_request", _explain(str(error)), line) from None

    def _call(self, peer: Peer, request: Request[Any]) -> bool:
        handler, writes = self._routes[type(request)]
        try:
            result = handler(request, peer)
        except Exception as error:
            self._refuse(peer, request.id, error)
            return False
        if isinstance(result, asyncio.Future):
            peer.waits.add(result)
            result.add_done_callback(functools.partial(self._waited, peer, request.id, writes))
        elif asyncio.iscoroutine(result):
            spawn(self._await(peer, request.id, writes, result))
            return True
        else:
            self._answer(peer, request.id, writes, result)
        return False

    def _waited(
        self, peer: Peer, request_id: object, writes: bool, wait: asyncio.Future[Any]
    ) -> None:
        peer.waits.discard(wait)
        if wait.cancelled():
            return
        if error := wait.exception():
            self._refuse(peer, request_id, error)
        else:
            self._answer(peer, request_id, writes, wait.result())

    async def _await(self, peer: Peer, request_id: object, writes: bool, coroutine: Any) -> None:
        try:
            result = await coroutine
        except Exception as error:
            self._refuse(peer, request_id, error)
        else:
            self._answer(peer, request_id, writes, result)

    def _answer(self, peer: Peer, request_id: object, writes: bool, result: object) -> None:
        if isinstance(result, Provisional):
            if (undo := result.undo) is None:
                _send(peer, _reply(request_id, result.result()))
                return

            def withdraw(error: WavedError) -> None:
                undo()
                self._refuse(peer, request_id, error)

            self._journal.after_commit(
                lambda: _send(peer, _reply(request_id, result.result())), withdraw
            )
        elif writes:
            self._journal.after_commit(
                functools.partial(_send, peer, _reply(request_id, result)),
                functools.partial(self._refuse, peer, request_id),
            )
        else:
            _send(peer, _reply(request_id, result))

    def _refuse(self, peer: Peer, request_id: object, error: BaseException) -> None:
        if isinstance(error, OSError) and error.errno in SHORTAGES:
            error = WavedError("limit", f"the daemon is short of resources: {error.strerror}")
        elif not isinstance(error, WavedError):
            log.error("request_failed", exc_info=error)
            error = WavedError("internal", f"{type(error).__name__}: {error}; see the daemon's log")
        refusal = {"code": error.code, "message": error.message}
        _send(peer, encode_line({"id": request_id, "error": refusal}))


class _Undecodable(WavedError):
    def __init__(self, code: str, message: str, line: bytes = b"") -> None:
        super().__init__(code, message)
        try:
            found = json.loads(line.decode(errors="replace"))["id"]
        except ValueError, LookupError, TypeError, RecursionError:
            found = None
        self.request_id = found if isinstance(found, int | str) else None


def _explain(problem: str) -> str:
    if problem.startswith("Invalid value") and problem.endswith("`$.op`"):
        problem = problem.replace("Invalid value", "unknown op").removesuffix(" - at `$.op`")
    elif problem.startswith("Expected `raw`"):
        problem = "event data must be valid Unicode, and this holds a lone surrogate"
    what, at, path = problem.partition(" - at `$.")
    if bound := _VIOLATED_BOUND.fullmatch(what):
        what = _describe_bound(**bound.groupdict())
    return printable(f"{path.rstrip('`')}: {what}" if at else problem, 500)


def _describe_bound(type_name: str, comparison: str, limit: str) -> str:
    bound = f"{_BOUND_WORDS[comparison]} {limit.removesuffix('.0')}"
    if type_name not in _LENGTH_UNITS:
        return f"must be {bound}"
    if bound == "at least 1":
        return "must not be empty"
    return f"must have {bound} {_LENGTH_UNITS[type_name]}"


def _reply(request_id: object, result: object) -> bytes:
    return codec.encode({"id": request_id, "result": result}) + b"\n"


def _send(peer: Peer, line: bytes) -> None:
    peer.write(line)
    peer.answered()

"""JSON Schema of every request and result: `python -m waved_protocol.schema`."""

import importlib
import json
import pkgutil
from collections.abc import Iterator
from typing import Any

import msgspec

from waved_protocol import messages
from waved_protocol.lines import PROTOCOL_VERSION
from waved_protocol.messages.base import Request, result_type


def request_types() -> dict[str, type[Request[Any]]]:
    """By op. A base class has no op of its own: its tag is just its name."""
    for module in pkgutil.iter_modules(messages.__path__, f"{messages.__name__}."):
        importlib.import_module(module.name)
    tagged = {str(request.__struct_config__.tag): request for request in _subclasses(Request)}
    return {op: tagged[op] for op in sorted(tagged) if op != tagged[op].__name__}


def _subclasses(base: type[Request[Any]]) -> Iterator[type[Request[Any]]]:
    for subclass in base.__subclasses__():
        yield subclass
        yield from _subclasses(subclass)


def schema() -> dict[str, Any]:
    requests = request_types()
    pairs = [each for request in requests.values() for each in (request, result_type(request))]
    references, definitions = msgspec.json.schema_components(pairs)
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": f"waved socket protocol, version {PROTOCOL_VERSION}",
        "ops": {
            op: {"request": references[2 * index], "result": references[2 * index + 1]}
            for index, op in enumerate(requests)
        },
        "$defs": definitions,
    }


if __name__ == "__main__":
    print(json.dumps(schema(), indent=1))

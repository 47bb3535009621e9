"""A rule's `when` table: conditions on an event's fields, all of which must hold."""

import fnmatch
import json
import operator
import os
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from msgspec import Struct

from waved.core.spelling import suggest
from waved_protocol.messages.events import Event
from waved_protocol.text import printable
from waved_protocol.units import parse_duration

Test = Callable[[Any], bool]


class Condition(Struct, frozen=True):
    path: tuple[str, ...]
    wording: str
    test: Test
    values: list[Any]
    """Those that the field is compared with for equality."""

    def value_in(self, event: Event) -> Any:
        """A field that is missing counts as null."""
        value: Any = event
        for name in self.path:
            value = value.get(name) if isinstance(value, dict) else None
        return value

    def holds(self, event: Event) -> bool:
        return self.test(self.value_in(event))

    def explain(self, event: Event) -> str:
        value = self.value_in(event)
        found = "missing" if value is None else printable(_shown(value), 100)
        return f"{'.'.join(self.path)} is {found}, and the rule wants {self.wording}"


def parse_conditions(when: Mapping[str, Any], path: tuple[str, ...] = ()) -> Iterator[Condition]:
    """Raises `ValueError("when.FIELD: problem")`."""
    for name, wanted in when.items():
        if path and name in _OPERATORS:
            yield _condition(path, name, wanted)
        elif path and path[0] != "data":
            mend = suggest(name, _OPERATORS)
            raise ValueError(f"when.{'.'.join(path)}.{name}: unknown test; {mend}")
        elif isinstance(wanted, dict) and wanted:
            yield from parse_conditions(wanted, (*path, *name.split(".")))
        else:
            yield _condition((*path, *name.split(".")), "is", wanted)


def _condition(path: tuple[str, ...], name: str, wanted: Any) -> Condition:
    try:
        test = _OPERATORS[name](wanted)
    except ValueError as error:
        key = ".".join(("when", *path) if name == "is" else ("when", *path, name))
        raise ValueError(f"{key}: {error}") from None
    prefix = "" if name == "is" else f"{name} = "
    values = _listed(wanted) if name in ("is", "not") else []
    return Condition(path, prefix + _shown(wanted), test, values)


def _shown(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def _listed(wanted: Any) -> list[Any]:
    return wanted if isinstance(wanted, list) else [wanted]


def _choices(wanted: Any, kinds: tuple[type, ...], what: str) -> list[Any]:
    choices = _listed(wanted)
    if not choices or not all(isinstance(choice, kinds) for choice in choices):
        raise ValueError(f"give {what}, or a list of them")
    return choices


def _is(wanted: Any) -> Test:
    choices = _choices(wanted, (str, int, float), "a string, a number or a boolean")
    # Python holds that 1 equals True, and JSON does not.
    return lambda value: any(
        value == choice and isinstance(value, bool) == isinstance(choice, bool)
        for choice in choices
    )


def _is_not(wanted: Any) -> Test:
    """An exit code that is unknown must not count as a failure, so null passes no such test."""
    equal = _is(wanted)
    return lambda value: value is not None and not equal(value)


def _exists(wanted: Any) -> Test:
    if not isinstance(wanted, bool):
        raise ValueError("set it to true or false")
    return lambda value: (value is not None) == wanted


def _like(wanted: Any) -> Test:
    globs = _choices(wanted, (str,), "a pattern such as `make*`")
    return lambda value: (
        isinstance(value, str) and any(fnmatch.fnmatchcase(value, glob) for glob in globs)
    )


def _under(wanted: Any) -> Test:
    folders = [os.path.expanduser(folder) for folder in _choices(wanted, (str,), "a folder")]
    if not all(folder.startswith("/") for folder in folders):
        raise ValueError("the folder must start with / or ~")
    # A shell may report the folder through a link or without it.
    spellings = {
        spell(folder) for folder in folders for spell in (os.path.normpath, os.path.realpath)
    }
    prefixes = tuple(os.path.join(folder, "") for folder in spellings)
    return lambda value: (
        isinstance(value, str) and f"{os.path.normpath(value)}/".startswith(prefixes)
    )


def _comparison(compare: Callable[[float, float], bool]) -> Callable[[Any], Test]:
    def parse(wanted: Any) -> Test:
        limit = parse_duration(wanted) if isinstance(wanted, str) else wanted
        if type(limit) not in (int, float):
            raise ValueError('give a number, or a duration such as "5m"')
        return lambda value: type(value) in (int, float) and compare(value, limit)

    return parse


_OPERATORS: dict[str, Callable[[Any], Test]] = {
    "is": _is,
    "not": _is_not,
    "like": _like,
    "under": _under,
    "above": _comparison(operator.gt),
    "at_least": _comparison(operator.ge),
    "below": _comparison(operator.lt),
    "at_most": _comparison(operator.le),
    "exists": _exists,
}

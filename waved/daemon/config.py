"""The configuration file. Every error names the file, the key and the mend."""

import re
import tomllib
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

import msgspec
from msgspec import Struct

from waved.core.settings import Duration, Section, Size, decode_unit
from waved.core.spelling import suggest
from waved.daemon.feature import Feature
from waved.jobs.settings import JobsConfig, QueueConfig
from waved.terminals.base import Terminal, TerminalConfig
from waved_protocol.errors import WavedError
from waved_protocol.text import printable


class EventsConfig(Section, frozen=True):
    max_age: Duration = Duration(7 * 86400)
    max_size: Size = Size(512 * 1024**2)


class LogConfig(Section, frozen=True):
    level: Literal["debug", "info", "warning", "error"] = "info"


class Config(Struct, kw_only=True, frozen=True):
    queues: dict[str, QueueConfig]
    jobs: JobsConfig
    events: EventsConfig
    log: LogConfig
    terminals: dict[str, TerminalConfig]
    sections: dict[str, Any]


_CORE_SECTIONS: dict[str, Any] = {
    "queues": dict[str, QueueConfig],
    "jobs": JobsConfig,
    "events": EventsConfig,
    "log": LogConfig,
}
_TOML_WORDS = {"object": "table", "str": "string", "int": "integer", "float": "number"}


class ConfigFile:
    """Reads one file, given the features and terminal kinds that may have tables in it."""

    def __init__(
        self,
        path: Path,
        required: bool,
        features: Sequence[type[Feature]],
        kinds: Mapping[str, type[Terminal]],
    ) -> None:
        self.path = path
        self._required = required
        self._features = features
        self._kinds = kinds

    def load(self) -> Config:
        try:
            if not self._required and not self.path.exists():
                return self._parse({})
            return self._parse(tomllib.loads(self.path.read_text("utf-8-sig")))
        except OSError as error:
            problem = f"cannot be read: {error.strerror}"
        except UnicodeError:
            problem = "is not UTF-8; save it in that encoding"
        except tomllib.TOMLDecodeError as error:
            problem = f"is not valid TOML: {error}"
        except ValueError as error:
            problem = str(error)
        raise WavedError("config", printable(f"{self.path}: {problem}"))

    def _parse(self, tables: dict[str, Any]) -> Config:
        types = dict(_CORE_SECTIONS)
        for feature in self._features:
            types |= feature.sections
        _refuse_unknown(tables, [*types, "terminals"], "")
        sections = {name: _convert(tables.get(name, {}), types[name], name) for name in types}
        named = _convert(tables.get("terminals", {}), dict[str, dict[str, Any]], "terminals")
        terminals = {name: self._terminal(name, table) for name, table in named.items()}
        for feature in self._features:
            feature.check(sections | {"terminals": terminals})
        core = {name: sections.pop(name) for name in _CORE_SECTIONS}
        return Config(**core, terminals=terminals, sections=sections)

    def _terminal(self, name: str, table: dict[str, Any]) -> TerminalConfig:
        key = f"terminals.{name}"
        if name == "local" or not re.fullmatch(r"[\w.-]+", name):
            raise ValueError(f"{key}: choose a name of letters, digits and dashes, not `local`")
        kinds = [kind for kind in self._kinds if kind != "local"]
        kind = table.pop("kind", name)
        if kind not in kinds:
            raise ValueError(f"{key}.kind: set it to one of {', '.join(kinds)}")
        config: TerminalConfig = _convert(table, self._kinds[kind].config_type, key)
        return config


def _convert(value: Any, expected: Any, key: str) -> Any:
    """Convert from the inside out, since msgspec's own errors leave out the names of tables."""
    if isinstance(value, dict):
        if get_origin(expected) is dict:
            inner = get_args(expected)[1]
            return {name: _convert(item, inner, f"{key}.{name}") for name, item in value.items()}
        if isinstance(expected, type) and issubclass(expected, Struct):
            fields = {field.encode_name: field.type for field in msgspec.structs.fields(expected)}
            _refuse_unknown(value, fields, f"{key}.")
            for name, item in value.items():
                _convert(item, fields[name], f"{key}.{name}")
    try:
        return msgspec.convert(value, expected, dec_hook=decode_unit)
    except msgspec.ValidationError as error:
        raise ValueError(f"{key}: {_in_toml_words(str(error), expected)}") from None


def _refuse_unknown(table: Mapping[str, object], known: Collection[str], prefix: str) -> None:
    for name in table:
        if name not in known:
            raise ValueError(f"{prefix}{name}: unknown key; {suggest(name, known)}")


def _in_toml_words(problem: str, expected: Any) -> str:
    if get_origin(expected) is Literal:
        return f"set it to one of {', '.join(map(str, get_args(expected)))}"
    problem = problem.replace("Object missing required field", "add the key")
    problem = problem.replace(" | null", "").replace("Expected", "expected")
    return re.sub(r"`(\w+)`", lambda word: _TOML_WORDS.get(word[1], word[0]), problem)

"""JSON for the structs.

msgspec refuses the lone surrogates that stand for bytes which are not UTF-8, so messages that
hold one take the standard library's slower road.
"""

import json
from typing import Any, overload

import msgspec

_encoder = msgspec.json.Encoder()


def _parse_raw(value: msgspec.Raw) -> object:
    return json.loads(bytes(value))


def _plain(value: object) -> object:
    return msgspec.to_builtins(value, enc_hook=_parse_raw)


def encode(value: object) -> bytes:
    try:
        return _encoder.encode(value)
    except UnicodeEncodeError:
        return json.dumps(value, separators=(",", ":"), default=_plain).encode()


class Decoder[T]:
    """Decodes JSON to one type; raises `msgspec.DecodeError` for anything else."""

    @overload
    def __init__(self, expected: type[T]) -> None: ...
    @overload
    def __init__(self, expected: Any) -> None: ...
    def __init__(self, expected: Any) -> None:
        self._expected = expected
        self._decoder: msgspec.json.Decoder[T] = msgspec.json.Decoder(expected)

    def decode(self, data: bytes) -> T:
        try:
            return self._decoder.decode(data)
        except msgspec.DecodeError as error:
            if b"\\ud" not in data.lower():
                raise
            try:
                value: T = msgspec.convert(json.loads(data), self._expected)
            except msgspec.ValidationError:
                raise
            except ValueError:
                raise error from None
            return value

    def decode_lines(self, lines: bytes) -> list[T]:
        try:
            return self._decoder.decode_lines(lines)
        except msgspec.DecodeError:
            return [self.decode(line) for line in lines.splitlines()]

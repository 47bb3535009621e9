"""Checks published data: an event that readers cannot parse would stop them until it expires."""

import re
from typing import Any

import msgspec

from waved_protocol.errors import WavedError

MAX_DEPTH = 100

_TOO_DEEP = f"event data is nested too deeply: the limit is {MAX_DEPTH} levels"
_decoder = msgspec.json.Decoder()
_AS_BRACES = bytes.maketrans(b"[", b"{")
_NO_OPENERS = bytes(set(range(256)) - set(b"[{\n"))
_AS_SHAPE = bytes.maketrans(b"123456789+E}] \t", b"0000000000e,,,,")
_LONG_EXPONENT = re.compile(rb"e0000*+,")
# With fewer digits than this, and an exponent below 100, a number fits in a float.
_MANY_DIGITS = b"0" * 200


def refuse_unreadable(lines: bytes) -> None:
    """`lines` is valid JSON already, so only its depth or a number's size can be at fault.

    Decoding takes twice as long as looking for signs of those, so it is done only on a sign.
    """
    shape = lines.translate(_AS_SHAPE)
    opens_many = b"{" * MAX_DEPTH in lines.translate(_AS_BRACES, _NO_OPENERS)
    if not (opens_many or _MANY_DIGITS in shape or _LONG_EXPONENT.search(shape)):
        return
    try:
        events = _decoder.decode_lines(lines)
    except RecursionError:
        raise WavedError("bad_request", _TOO_DEEP) from None
    except msgspec.DecodeError as error:
        raise WavedError("bad_request", f"event data cannot be read back: {error}") from None
    if opens_many and _is_too_deep(events):
        raise WavedError("bad_request", _TOO_DEEP)


def _is_too_deep(level: list[Any]) -> bool:
    for _ in range(MAX_DEPTH + 1):
        groups = (each.values() if type(each) is dict else each for each in level)
        level = [item for group in groups for item in group if type(item) in (dict, list)]
        if not level:
            return False
    return True

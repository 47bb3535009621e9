"""Building blocks for the sections of the configuration file."""

from msgspec import Struct

from waved_protocol.units import parse_duration, parse_size


class Section(Struct, kw_only=True, frozen=True, forbid_unknown_fields=True):
    """A table of the configuration. A `ValueError` from `__post_init__` is shown to the user."""


class Duration(float):
    """Seconds, written as a number or like "90s"."""


class Size(int):
    """Bytes, written as a number or like "512MiB"."""


def decode_unit(expected: type, value: object) -> Duration | Size:
    """The `dec_hook` that sections are converted with."""
    if expected is Duration:
        return Duration(parse_duration(str(value)))
    return Size(parse_size(str(value)))

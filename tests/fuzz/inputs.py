"""Ways to cut and to change an input."""

import json
import random
import re
import zlib

# Changing bytes rarely turns one valid JSON value into another of a different type.
ODD_VALUES = (
    *("null", "true", "0", "-1", "0.5", "1e308", "1e999", "NaN", "9" * 30, "9" * 5000, '""'),
    *('"x"', r'"\u0000"', r'"\u001b]0;x\u0007"', r'"\ud800"', r'"\udc80"', r'"\udc00"', '"../x"'),
    *("[]", "[null]", '["x"]', "[[]]", "{}", '{"x":null}', '{"x":{}}'),
    *("[" * depth + "]" * depth for depth in (300, 950, 3000)),
)
_VALUE_START = re.compile(r'(?<=":)\s*|(?<=\[)')


def pieces(data):
    """`data` as a reader might get it, cut the same way each time."""
    chance, start = random.Random(zlib.crc32(data)), 0
    while start < len(data):
        size = chance.choice([1, 1, 2, 3, 7, 20, 200, 5000])
        yield data[start : start + size]
        start += size


def with_odd_value(data, chance):
    """`data` with one of its JSON values replaced, or `None` if that did not work out."""
    text = data.decode(errors="surrogateescape")
    try:
        start = chance.choice([match.end() for match in _VALUE_START.finditer(text)])
        _, end = json.JSONDecoder().raw_decode(text, start)
    except IndexError, ValueError, RecursionError:
        return None
    return (text[:start] + chance.choice(ODD_VALUES) + text[end:]).encode(errors="surrogateescape")

import re

import pytest

from waved_protocol.errors import WavedError
from waved_protocol.keys import KEYS, key_name, key_table


@pytest.mark.parametrize(
    ("written", "sent"),
    [("c-C", "\x03"), ("RETURN", "\r"), ("esc", "\x1b"), ("f12", "\x1b[24~"), ("M-b", "\x1bb")],
)
def test_keys_are_named_in_any_case(written, sent):
    assert KEYS[key_name(written)] == sent


def test_every_name_in_the_table_is_taken():
    names = set(re.findall(r"[\w-]+", key_table())) - {"to"}
    assert {key_name(name) for name in names} >= {"Enter", "PageDown", "F12", "C-z", "M-a"}


def test_an_unknown_key_is_refused_with_the_table():
    with pytest.raises(WavedError, match=r"unknown key 'Entr'.*Enter \(Return\)"):
        key_name("Entr")

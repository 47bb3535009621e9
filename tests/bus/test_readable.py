import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from waved.bus.readable import MAX_DEPTH, refuse_unreadable
from waved_protocol.errors import WavedError


def refused(data):
    try:
        refuse_unreadable(b'{"name":"first","data":1}\n{"name":"n","data":%s}\n' % data.encode())
    except WavedError:
        return True
    return False


@given(
    sign=st.sampled_from(["", "-"]),
    digits=st.sampled_from([1, 17, 199, 200, 209, 210, 308, 310, 4300, 4301]),
    fraction=st.sampled_from(["", ".5"]),
    exponent=st.just("") | st.from_regex(r"[eE][+-]?[0-9]{1,5}", fullmatch=True),
    place=st.sampled_from(["%s", "[%s]", "[%s,0]", '{"k":%s}', "[%s ]", "[%s\t]"]),
)
def test_a_number_is_refused_exactly_if_it_cannot_be_read(sign, digits, fraction, exponent, place):
    data = place % f"{sign}{'9' * digits}{fraction}{exponent}"
    try:
        msgspec.json.decode(data)
    except msgspec.DecodeError:
        assert refused(data)
    else:
        assert not refused(data)


@pytest.mark.parametrize(("opener", "closer"), [("[", "]"), ('{"k":', "}")])
def test_data_may_nest_to_the_limit_and_no_deeper(opener, closer):
    assert not refused(opener * MAX_DEPTH + "0" + closer * MAX_DEPTH)
    assert refused(opener * (MAX_DEPTH + 1) + "0" + closer * (MAX_DEPTH + 1))


@pytest.mark.parametrize("data", ['"1e999, or more"', f'"{"[" * 500}"', f"[{'[],' * 500}0]"])
def test_what_only_looks_unreadable_is_accepted(data):
    assert not refused(data)

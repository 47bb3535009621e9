import pytest

from waved.terminals.addressing import (
    match_tab,
    parse_address,
    pin_placement,
    resolve_session,
    resolve_tab,
)
from waved.terminals.base import Caller, PaneAddress, Placement
from waved.terminals.capabilities import Location, Tabs
from waved_protocol.errors import WavedError
from waved_protocol.messages.panes import Pane, Tab

INSIDE, OUTSIDE = Caller(env={"INSIDE": "1"}), Caller()
TABS = [
    Tab(terminal="t", session="dev", id=f"@{number + 10}", number=number, name=name)
    for number, name in enumerate(["edit", "logs", "logs", "1", "5", "@11"], 1)
]


class TwoSessions(Tabs):
    """Pane N is in tab N of `dev`, and the caller sits in the first."""

    status = start_runner = read_pane = None

    async def locate(self, caller):
        return Location(PaneAddress("t", "dev", 1), "@11") if caller.env else None

    async def sessions(self, caller):
        return ["dev", "ops"]

    async def list_tabs(self, caller, session):
        return TABS

    async def list_panes(self, caller, session):
        return [
            Pane(address="", terminal="t", session="dev", pane_id=tab.number, tab=tab.id)
            for tab in TABS
        ]


TERMINAL = TwoSessions("t", None, None)


@pytest.mark.parametrize(
    ("written", "parts"),
    [
        ("tmux:dev:0", ("tmux", "dev", 0)),
        ("traash:a:b:12", ("traash", "a:b", 12)),
        ("wave:w:6f0c-11", ("wave", "w", "6f0c-11")),
    ],
)
def test_an_address_reads_back_as_it_was_written(written, parts):
    assert parse_address(written) == PaneAddress(*parts)
    assert str(parse_address(written)) == written


@pytest.mark.parametrize("written", ["", "1", "%0", "dev:1", "tmux::1", "tmux:dev:", ":dev:1"])
def test_part_of_an_address_is_never_guessed(written):
    with pytest.raises(WavedError, match="TERMINAL:SESSION:PANE"):
        parse_address(written)


@pytest.mark.parametrize(("written", "number"), [("edit", 1), ("2", 2), ("5", 5), ("@11", 1)])
def test_a_tab_is_found_by_name_number_or_id(written, number):
    assert match_tab(TABS, written).number == number


@pytest.mark.parametrize(("written", "ids"), [("logs", "@12.*@13"), ("1", "@11.*@14")])
def test_an_ambiguous_tab_is_an_error_that_lists_the_matches(written, ids):
    with pytest.raises(WavedError, match=ids) as refusal:
        match_tab(TABS, written)
    assert refusal.value.code == "ambiguous"


@pytest.mark.parametrize("written", ["edi", "EDIT", "7", ""])
def test_a_tab_name_must_be_exact(written):
    with pytest.raises(WavedError, match="there is no tab"):
        match_tab(TABS, written)


async def test_a_session_is_the_callers_or_must_be_chosen():
    assert await resolve_session(TERMINAL, INSIDE, None) == "dev"
    assert await resolve_session(TERMINAL, INSIDE, "ops") == "ops"
    with pytest.raises(WavedError, match="--session: 'dev', 'ops'"):
        await resolve_session(TERMINAL, OUTSIDE, None)


async def test_this_is_the_callers_tab_in_the_callers_session_only():
    assert (await resolve_tab(TERMINAL, INSIDE, None, "this")).number == 1
    with pytest.raises(WavedError, match="not in 'ops'"):
        await resolve_tab(TERMINAL, INSIDE, "ops", "this")
    with pytest.raises(WavedError, match="needs a caller inside"):
        await resolve_tab(TERMINAL, OUTSIDE, "dev", "this")


@pytest.mark.parametrize(
    ("wanted", "pinned"),
    [
        (Placement(), Placement()),
        (Placement(tab="2"), Placement("dev", "@12")),
        (Placement(size=30), Placement("dev", "@11", "1", size=30)),
        (Placement(target="t:dev:3", tab="@13"), Placement("dev", "@13", "3")),
    ],
)
async def test_a_placement_is_pinned_to_ids(wanted, pinned):
    assert await pin_placement(TERMINAL, INSIDE, wanted) == pinned


@pytest.mark.parametrize(
    ("caller", "wanted", "reason"),
    [
        (INSIDE, Placement(target="this", tab="2"), "is not in tab 2"),
        (INSIDE, Placement(target="this", session="ops"), "is not in session"),
        (INSIDE, Placement(target="other:dev:1"), "not a pane of terminal t"),
        (INSIDE, Placement(target="t:dev:99"), "there is no pane"),
        (OUTSIDE, Placement(position="up"), "need a --target or a --tab"),
    ],
)
async def test_a_placement_that_contradicts_itself_is_refused(caller, wanted, reason):
    with pytest.raises(WavedError, match=reason):
        await pin_placement(TERMINAL, caller, wanted)


def test_a_pane_may_be_written_as_tmux_names_it():
    assert parse_address("tmux:dev:%3") == PaneAddress("tmux", "dev", 3)

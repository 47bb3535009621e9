from hypothesis import given
from hypothesis import strategies as st
from rich.cells import cell_len

from waved.cli.records import HEADERS
from waved.cli.table import table_lines

JOB = ["10270", "succeeded", "0", "1m12s", "integration", "nightly", "traash:waved-1:1"]


def test_columns_line_up_and_empty_ones_are_left_out():
    rows = [["1", "", "日本", "x"], ["22", "", "a", "y"]]
    lines = table_lines(("ID", "NONE", "A", "B"), rows, 80, coloured=False)
    assert list(lines) == ["ID  A     B", "1   日本  x", "22  a     y"]


def test_a_wide_cell_wraps_between_words():
    lines = table_lines(("", ""), [["argv", "make all of the many targets"]], 30, coloured=False)
    assert list(lines) == ["argv  make all of the many", "      targets"]


def test_a_job_stays_readable_in_eighty_columns():
    row = [*JOB, "/usr/local/bin/deploy --to production", "job 7 did not succeed: failed"]
    lines = list(table_lines(HEADERS, [row], 80, coloured=False))
    assert [line.strip() for line in lines[-2:]] == row[-2:]
    assert lines[-3].split() == JOB


def test_states_are_coloured():
    assert "\x1b[32msucceeded\x1b[m" in list(table_lines(HEADERS, [JOB], 80, coloured=True))[1]


@given(
    st.lists(st.lists(st.text("ab 語", max_size=60), min_size=4, max_size=4), max_size=3),
    st.integers(4, 120),
)
def test_nothing_is_lost_and_no_line_is_too_wide(rows, room):
    lines = list(table_lines([""] * 4, rows, room, coloured=False))
    assert all(cell_len(line) <= room for line in lines)
    given_text = "".join(cell for row in rows for cell in row)
    assert sorted("".join(lines).replace(" ", "")) == sorted(given_text.replace(" ", ""))

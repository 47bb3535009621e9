import pytest

from waved.terminals.traash.command_output import checked_text
from waved.terminals.tracker import LastCommand
from waved_protocol.traash.payloads import Cursor, PaneView


@pytest.mark.parametrize(
    ("captured", "screen", "checked"),
    [
        ("a\tb\nc\n", "$ x|a  b|c|$", "a\tb\nc\n"),
        ("a\nb\nc\nf\n", "$ x|a|b|c|d|e|f|$", "a\nb\nc\nd\ne\nf\n"),
        ("a\nb\nc\n", "$ x|a|b|c|12345678|9|$", "a\nb\nc\n123456789\n"),
        ("a\nb\nend", "$ x|a|b|end$", "a\nb\nend"),
        ("a\nb\nend", "$ x|a|b|end%|$", "a\nb\nend"),
        ("y\ny\ny\n", "$ x|y|y|y|y|y|$", "y\ny\ny\ny\ny\n"),
        ("a\nb\nc\nd\n", "b|c|d|$", None),
        ("y\ny\ny\n", "y|y|y|y|y|$", None),
    ],
)
def test_output_is_confirmed_completed_or_left_in_doubt(captured, screen, checked):
    rows = screen.split("|")
    view = PaneView(1, cols=8, rows=2, cursor=Cursor(2, 1), text="\n".join([*rows, ""]))
    assert checked_text(LastCommand(captured, 0, False, True), view, 0) == checked

import pytest
from hypothesis import given
from hypothesis import strategies as st

from waved.cli.wave.slash import split

FLAGS = {"--max-iterations": True, "--verify": True, "--clean": False}


@pytest.mark.parametrize(
    ("typed", "goal", "options"),
    [
        ("fix it", "fix it", []),
        ('"fix it" --max-iterations 5 --clean', "fix it", ["--max-iterations", "5", "--clean"]),
        ("don't stop --max-iterations=5", "don't stop", ["--max-iterations=5"]),
        (
            "--clean --verify 'make test' it's broken",
            "it's broken",
            ["--clean", "--verify", "make test"],
        ),
        (
            '"say "hi" `a` $(b) !c \\n" --verify "x --clean"',
            'say "hi" `a` $(b) !c \\n',
            ["--verify", "x --clean"],
        ),
        ('"add a flag --clean"', "add a flag --clean", []),
        ('"document --verify CMD"', "document --verify CMD", []),
        ("make --clean work with --force", "make --clean work with --force", []),
        ('"make test" must pass --clean', '"make test" must pass', ["--clean"]),
        ("“fix it” --clean", "fix it", ["--clean"]),
        ('"one\n  two"\n--clean', "one\n  two", ["--clean"]),
        ('"fix it" --max-iteration 5', "fix it", ["--max-iteration", "5"]),
        ('"fix it" --verfy "make"', "fix it", ["--verfy", "make"]),
        ("--clean", "", ["--clean"]),
    ],
)
def test_goal_and_options_are_told_apart(typed, goal, options):
    assert split(typed, FLAGS) == (goal, options)


@given(st.text(alphabet="ab \n\"'`$()\\!{}#;"))
def test_a_quoted_goal_arrives_exactly(goal):
    assert split(f'"{goal}" --max-iterations 3', FLAGS) == (goal, ["--max-iterations", "3"])

import pytest

from waved.waves.paths import may_overlap, relative


@pytest.mark.parametrize(
    ("first", "second", "overlap"),
    [
        ("a.py", "./a.py", True),
        ("/app/src/a.py", "lib/../src/a.py", True),
        ("src/", "src/a.py", True),
        (".", "a.py", True),
        ("src/**/*.py", "src/a.py", True),
        ("src/*.py", "src/a*", True),
        ("*.py", "src", True),
        ("app/[id].tsx", "app/[id].tsx", True),
        ("src", "src2/a.py", False),
        ("a.py", "b.py", False),
        ("src/*.py", "docs/*.md", False),
        ("src/*.py", "src/notes.md", False),
    ],
)
def test_files_overlap_however_they_are_spelled(first, second, overlap):
    first, second = (relative(first, "/app"),), (relative(second, "/app"),)
    assert may_overlap(first, second) == may_overlap(second, first) == overlap

"""Outside programs that tests need."""

import shutil

import pytest


def needs(*programs):
    """Skip unless all are installed. Returns the first one's path."""
    for program in programs:
        if not shutil.which(program):
            pytest.skip(f"needs {program}")
    return shutil.which(programs[0])

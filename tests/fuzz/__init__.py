"""Fuzz targets for the parsers that waved has written: `python -m tests.fuzz --help`.

A target is a module in `targets` with `SEEDS`, a list of inputs, and `check(data)`, which raises
if the parser breaks a promise on that input.
"""

import importlib
from pathlib import Path

TARGETS = sorted(path.stem for path in Path(__file__).parent.glob("targets/[a-z]*.py"))


def load(target):
    return importlib.import_module(f"tests.fuzz.targets.{target}")

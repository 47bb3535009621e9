"""The fuzz targets without atheris: on their seeds, and on a fixed set of changes to those."""

import random

import pytest

from tests.fuzz import TARGETS, load
from tests.fuzz.inputs import with_odd_value


@pytest.mark.parametrize("name", TARGETS)
@pytest.mark.parametrize("changes", [100, pytest.param(3000, marks=pytest.mark.slow)])
def test_the_parser_keeps_its_promises(name, changes):
    target, chance = load(name), random.Random(1)
    for seed in target.SEEDS:
        target.check(seed)
    for _ in range(changes):
        seed = chance.choice(target.SEEDS)
        at = chance.randrange(len(seed))
        target.check(
            with_odd_value(seed, chance) or seed[:at] + chance.randbytes(1) + seed[at + 1 :]
        )

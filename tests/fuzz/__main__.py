"""Fuzz one parser with atheris (`pip install '.[fuzz]'`). Inputs are kept in corpus/."""

import argparse
import random
import sys
from pathlib import Path

import atheris

from tests.fuzz import TARGETS, load
from tests.fuzz.inputs import with_odd_value

MAX_INPUT_BYTES = 20_000


def mutate(data, max_size, seed):
    chance = random.Random(seed)
    changed = chance.random() < 0.5 and with_odd_value(data, chance)
    return changed[:max_size] if changed else atheris.Mutate(data, max_size)


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.fuzz", description=__doc__)
    parser.add_argument("target", choices=TARGETS)
    parser.add_argument("--seconds", type=int, default=90)
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    with atheris.instrument_imports(include=["waved", "waved_protocol"]):
        target = load(args.target)
    # Kept between runs, so that each goes on from what the last one found.
    corpus = Path(__file__).with_name("corpus") / args.target
    corpus.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(target.SEEDS):
        (corpus / f"seed-{number}").write_bytes(seed)
    flags = {
        "max_total_time": args.seconds,
        "seed": args.seed,
        "max_len": MAX_INPUT_BYTES,
        "timeout": 5,
        "artifact_prefix": f"{corpus}-",
        "verbosity": 0,
        "print_final_stats": 1,
    }
    argv = [sys.argv[0], str(corpus), *(f"-{name}={value}" for name, value in flags.items())]
    atheris.Setup(argv, target.check, custom_mutator=mutate)
    atheris.Fuzz()


main()

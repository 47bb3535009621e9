"""The mend for a misspelt word in the configuration."""

import difflib
from collections.abc import Collection


def suggest(word: str, known: Collection[str], otherwise: str | None = None) -> str:
    if close := difflib.get_close_matches(word, known, 1, 0.75):
        return f"did you mean `{close[0]}`?"
    return otherwise or f"use {', '.join(sorted(known))}"

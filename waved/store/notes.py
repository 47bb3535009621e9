"""Small durable values by name, for state that needs no table of its own."""

from typing import Any

from waved.store.journal import Journal
from waved_protocol import codec


class Notes:
    """Reads see earlier writes at once; the writes commit with the rest of their turn."""

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._values: dict[str, bytes] = dict(journal.db.execute("SELECT name, value FROM notes"))

    def get[T](self, name: str, expected: type[T] | Any, default: T) -> T:
        stored = self._values.get(name)
        return default if stored is None else codec.Decoder[T](expected).decode(stored)

    def under[T](self, prefix: str, expected: type[T]) -> dict[str, T]:
        """The values whose names start with `prefix`, by the rest of the name."""
        decoder = codec.Decoder[T](expected)
        return {
            name.removeprefix(prefix): decoder.decode(stored)
            for name, stored in self._values.items()
            if name.startswith(prefix)
        }

    def set(self, name: str, value: object) -> None:
        encoded = codec.encode(value)
        if self._values.get(name) != encoded:
            self._values[name] = encoded
            self._journal.execute("INSERT OR REPLACE INTO notes VALUES (?, ?)", (name, encoded))

    def delete(self, name: str) -> None:
        if self._values.pop(name, None) is not None:
            self._journal.execute("DELETE FROM notes WHERE name = ?", (name,))

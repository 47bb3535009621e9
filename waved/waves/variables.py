"""The variables that were set by option for each wave, kept until the wave is removed."""

from collections.abc import Callable, Mapping

from waved.store.environments import Environments
from waved.store.notes import Notes

_NOTE_PREFIX = "wave:variables:"


class WaveVariables:
    """The notes hold only file names; the values are in private files."""

    def __init__(self, environments: Environments, notes: Notes) -> None:
        self._environments = environments
        self._notes = notes
        for name in notes.under(_NOTE_PREFIX, str).values():
            environments.hold(name)

    def load_variables(self, wave: int) -> dict[str, str]:
        """Raises `OSError` if the file cannot be read."""
        name = self._notes.get(f"{_NOTE_PREFIX}{wave}", str, "")
        return self._environments.load(name) if name else {}

    def save_variables(self, wave: int, variables: Mapping[str, str]) -> None:
        """Raises `OSError` on a full disk."""
        if variables:
            name = self._environments.store(variables)
            self._remove_variables(wave)
            self._notes.set(f"{_NOTE_PREFIX}{wave}", name)

    def remove_unused(self, is_stored: Callable[[int], bool]) -> None:
        for wave in map(int, self._notes.under(_NOTE_PREFIX, str)):
            if not is_stored(wave):
                self._remove_variables(wave)

    def _remove_variables(self, wave: int) -> None:
        if name := self._notes.get(f"{_NOTE_PREFIX}{wave}", str, ""):
            self._notes.delete(f"{_NOTE_PREFIX}{wave}")
            self._environments.release(name)

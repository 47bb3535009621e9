"""Waves in SQLite."""

import os
import sqlite3
from collections.abc import Sequence

from msgspec import Struct

from waved.core.clock import Uptime
from waved.core.process_limits import ProcessLimits
from waved.store.journal import Journal
from waved.store.notes import Notes
from waved.terminals.registry import Destination
from waved.waves.model import WaveState
from waved_protocol import codec
from waved_protocol.messages.jobs import Origin
from waved_protocol.messages.waves import StartWave

_LAST_ID = "waves:last_id"


class Launch(Struct, kw_only=True):
    """What a wave takes from whoever started it, or last resumed it."""

    environment: str
    destination: Destination
    ancestors: list[int]
    """The job that the caller ran in, and those above it."""
    origin: Origin
    key: str | None
    limits: ProcessLimits | None = None
    uptime_deadline: Uptime | None = None
    """The wave's `deadline` on the clock that cannot be set."""


class Setup(Struct, kw_only=True):
    request: StartWave
    """Without its goal and its environment."""
    launch: Launch
    template: str
    protected: dict[str, str]
    """The digest of each protected file at the start."""


_state_decoder = codec.Decoder(WaveState)
_setup_decoder = codec.Decoder(Setup)


class WaveTable:
    """Reads show committed waves only."""

    def __init__(self, journal: Journal, notes: Notes) -> None:
        self._journal = journal
        self._notes = notes
        self._changed: dict[int, tuple[WaveState, str | None]] = {}
        self._setups: dict[int, Setup] = {}
        journal.writers.append(self)

    def new_id(self) -> int:
        number = self._notes.get(_LAST_ID, int, 0) + 1
        self._notes.set(_LAST_ID, number)
        return number

    def save(self, state: WaveState, setup: Setup, with_setup: bool = False) -> None:
        """Write the wave as it stands at the end of this turn."""
        self._changed[state.wave.id] = (state, setup.request.key)
        if with_setup:
            self._setups[state.wave.id] = setup
        self._journal.touch()

    def withdraw(self, wave: int) -> None:
        self._changed.pop(wave, None)
        self._setups.pop(wave, None)

    def find(self, wave: int) -> WaveState | None:
        return next(iter(self._read("id = ?", (wave,))), None)

    def with_key(self, key: str) -> WaveState | None:
        return next(iter(self._read("key = ?", (key,))), None)

    def latest_in(self, folder: str) -> WaveState | None:
        condition = "folder = ? ORDER BY finished_at DESC NULLS FIRST LIMIT 1"
        return next(iter(self._read(condition, (os.fsencode(folder),))), None)

    def active(self) -> list[WaveState]:
        return self._read("finished_at IS NULL", ())

    def newest(self, limit: int) -> list[WaveState]:
        return self._read("TRUE ORDER BY id DESC LIMIT ?", (limit,))[::-1]

    def setup(self, wave: int) -> Setup:
        query = "SELECT setup FROM wave_setups WHERE wave = ?"
        return _setup_decoder.decode(self._journal.db.execute(query, (wave,)).fetchone()[0])

    def remove_ended_before(self, moment: int) -> None:
        query = "SELECT id FROM waves WHERE finished_at < ?"
        for row in self._journal.db.execute(query, (moment,)).fetchall():
            self._journal.execute("DELETE FROM waves WHERE id = ?", row)
            self._journal.execute("DELETE FROM wave_setups WHERE wave = ?", row)

    def written(self, folder: str) -> dict[str, str]:
        """The digest of each answer that was written in the folder, by its path."""
        query = "SELECT path, digest FROM wave_files WHERE folder = ?"
        return dict(self._journal.db.execute(query, (os.fsencode(folder),)))

    def note_written(self, folder: str, path: str, digest: str) -> None:
        statement = "INSERT OR REPLACE INTO wave_files VALUES (?, ?, ?)"
        self._journal.execute(statement, (os.fsencode(folder), path, digest))

    def forget_written(self, folder: str) -> None:
        self._journal.execute("DELETE FROM wave_files WHERE folder = ?", (os.fsencode(folder),))

    def write(self, db: sqlite3.Connection) -> None:
        for number, (state, key) in self._changed.items():
            db.execute(
                "INSERT INTO waves VALUES (?, ?, ?, ?, ?) ON CONFLICT (id) "
                "DO UPDATE SET finished_at = excluded.finished_at, state = excluded.state",
                (
                    number,
                    os.fsencode(state.wave.cwd),
                    key,
                    state.wave.finished_at,
                    codec.encode(state),
                ),
            )
        for number, setup in self._setups.items():
            db.execute("REPLACE INTO wave_setups VALUES (?, ?)", (number, codec.encode(setup)))

    def committed(self) -> None:
        self._changed.clear()
        self._setups.clear()

    def _read(self, condition: str, parameters: Sequence[object]) -> list[WaveState]:
        rows = self._journal.db.execute(f"SELECT state FROM waves WHERE {condition}", parameters)
        return [_state_decoder.decode(state) for (state,) in rows.fetchall()]

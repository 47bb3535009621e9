import sqlite3

import pytest

from waved.store.database import MIGRATIONS, open_database
from waved_protocol.errors import WavedError


def pragma(db, name):
    return db.execute(f"PRAGMA {name}").fetchone()[0]


def test_a_new_file_is_durable_and_current(tmp_path):
    db = open_database(tmp_path / "db")
    assert (pragma(db, "journal_mode"), pragma(db, "synchronous")) == ("wal", 2)
    assert pragma(db, "user_version") == len(MIGRATIONS)


def test_a_later_migration_keeps_the_data(tmp_path):
    open_database(tmp_path / "db").execute("INSERT INTO notes VALUES ('a', '1')")
    later = tmp_path / "later.sql"
    later.write_text("ALTER TABLE notes ADD COLUMN extra;")
    db = open_database(tmp_path / "db", [*MIGRATIONS, later])
    assert db.execute("SELECT * FROM notes").fetchall() == [("a", "1", None)]


def test_a_migration_that_fails_changes_nothing(tmp_path):
    broken = tmp_path / "broken.sql"
    broken.write_text("DROP TABLE notes; SELECT * FROM nowhere;")
    with pytest.raises(WavedError, match="nowhere"):
        open_database(tmp_path / "db", [*MIGRATIONS, broken])
    assert open_database(tmp_path / "db").execute("SELECT count(*) FROM notes").fetchone() == (0,)


def test_a_newer_file_is_refused_untouched(tmp_path):
    sqlite3.connect(tmp_path / "db").execute("PRAGMA user_version = 999")
    before = (tmp_path / "db").read_bytes()
    with pytest.raises(WavedError, match="install the newer waved"):
        open_database(tmp_path / "db")
    assert (tmp_path / "db").read_bytes() == before

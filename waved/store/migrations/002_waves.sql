-- Folders are BLOBs, since a path need not be UTF-8.
CREATE TABLE waves (
    id          INTEGER PRIMARY KEY,
    folder      BLOB NOT NULL,
    key         TEXT UNIQUE,
    finished_at INTEGER,
    state       BLOB NOT NULL  -- JSON of the state machine
);
CREATE INDEX waves_by_folder ON waves (folder);
CREATE UNIQUE INDEX one_active_wave_per_folder ON waves (folder) WHERE finished_at IS NULL;

-- Apart from the state, which is written at every step.
CREATE TABLE wave_setups (
    wave  INTEGER PRIMARY KEY,
    setup BLOB NOT NULL
);

-- The answers that waved wrote under a folder's .claude/: all that it may remove there.
CREATE TABLE wave_files (
    folder BLOB NOT NULL,
    path   TEXT NOT NULL,
    digest TEXT NOT NULL,
    PRIMARY KEY (folder, path)
) WITHOUT ROWID;

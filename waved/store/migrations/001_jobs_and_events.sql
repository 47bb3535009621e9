-- The columns beside `record` repeat what queries and retention select by.
CREATE TABLE jobs (
    id          INTEGER PRIMARY KEY,
    state       TEXT NOT NULL,
    queue       TEXT NOT NULL,
    label       TEXT,
    key         TEXT,
    finished_at INTEGER,
    bytes       INTEGER NOT NULL,  -- of its files
    record      BLOB NOT NULL,     -- JSON of the public job record
    plan        BLOB NOT NULL,     -- JSON of what only the daemon sees
    CHECK ((finished_at IS NULL) = (state = 'queued' OR state = 'running'))
);
CREATE INDEX jobs_by_state ON jobs (state);
CREATE INDEX jobs_by_end ON jobs (finished_at) WHERE finished_at IS NOT NULL;
CREATE INDEX jobs_by_label ON jobs (label) WHERE label IS NOT NULL;
CREATE UNIQUE INDEX jobs_by_key ON jobs (key) WHERE key IS NOT NULL;

-- One row per batch, ready to send: a row per event costs several times as much.
CREATE TABLE event_batches (
    last_seq  INTEGER PRIMARY KEY,
    first_seq INTEGER NOT NULL CHECK (first_seq <= last_seq),
    stored_at INTEGER NOT NULL,
    lines     BLOB NOT NULL
);

-- Small JSON values by name: queue overrides, live runners, cursors of consumers.
CREATE TABLE notes (
    name  TEXT PRIMARY KEY,
    value BLOB NOT NULL
) WITHOUT ROWID;

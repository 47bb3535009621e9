-- What a `wait` with no selection needs. `session` is BOOT:SESSION_ID:UPTIME of the submission.
ALTER TABLE jobs ADD COLUMN session TEXT;
ALTER TABLE jobs ADD COLUMN parent INTEGER;
ALTER TABLE jobs ADD COLUMN reported INTEGER NOT NULL DEFAULT 0;
CREATE INDEX unreported_jobs_by_session ON jobs (session) WHERE session IS NOT NULL AND NOT reported;
CREATE INDEX unreported_jobs_by_parent ON jobs (parent) WHERE parent IS NOT NULL AND NOT reported;

-- The key of a `publish` request, by the last event that it stored.
CREATE TABLE publish_keys (
    seq INTEGER PRIMARY KEY,
    key TEXT NOT NULL UNIQUE
);

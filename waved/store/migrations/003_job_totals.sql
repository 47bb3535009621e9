-- Sums over ended jobs. Removing a job leaves them as they are.
CREATE TABLE job_totals (
    day           TEXT NOT NULL,
    queue         TEXT NOT NULL,
    agent         TEXT NOT NULL,  -- empty for a plain command
    state         TEXT NOT NULL,
    bound         REAL NOT NULL,  -- of their durations, in seconds; 0 for jobs that never ran
    jobs          INTEGER NOT NULL,
    seconds       REAL NOT NULL,
    longest       REAL NOT NULL,
    cost          REAL,
    input_tokens  INTEGER NOT NULL,
    output_tokens INTEGER NOT NULL,
    PRIMARY KEY (day, queue, agent, state, bound)
) WITHOUT ROWID;

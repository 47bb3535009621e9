"""The SQLite file and the job files beside it."""

"""The life of a job inside the daemon, from submission to removal."""

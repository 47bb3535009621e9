"""Logic without I/O, shared by the daemon, the runner and the terminals."""

"""Real daemons, runners and terminals under faults and load: `python -m tests.faults --help`."""

"""The daemon's side of delegation: what is queued, when it may run, and what it cost."""

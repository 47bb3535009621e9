"""Rules: when an event matches, queue a command or a delegation."""

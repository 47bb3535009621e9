"""The parts of `wavectl wave`, and the hooks of the Claude Code plugin."""

"""Safe parallel edits: turns in a shared checkout, and git worktrees whose work comes back."""

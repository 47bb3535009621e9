"""The process that lives in a pane, or headless, and runs one job at a time."""

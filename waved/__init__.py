"""waved: durable jobs in terminal panes, and terminal events as a JSONL stream."""

__version__ = "0.3.0"

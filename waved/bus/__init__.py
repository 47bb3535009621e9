"""The durable, ordered event stream."""

"""The `waved` process: its socket, its configuration and the wiring of its parts."""

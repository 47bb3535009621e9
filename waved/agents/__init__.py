"""Coding agents: how each is started, and how its output becomes a truthful result."""

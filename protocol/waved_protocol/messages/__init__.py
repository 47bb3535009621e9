"""Requests and their results, one module per group of operations."""

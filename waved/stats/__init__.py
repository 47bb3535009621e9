"""Totals of ended jobs, and Prometheus metrics."""

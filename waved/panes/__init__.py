"""Driving panes and arranging tabs, the same way in every terminal."""

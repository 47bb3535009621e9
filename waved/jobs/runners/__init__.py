"""The daemon's side of the runners."""

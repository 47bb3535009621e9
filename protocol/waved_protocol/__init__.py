"""The wire contract of waved. Importing this package alone loads nothing else."""

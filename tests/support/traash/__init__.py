"""A private traa.sh server for tests: the real one if TRAASH_BIN names it, else a double."""

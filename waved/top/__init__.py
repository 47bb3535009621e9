"""`wavectl top`: a live dashboard, built on the public socket alone."""

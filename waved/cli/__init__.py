"""`wavectl`. Start-up is most of its cost, so modules here import as little as they can."""

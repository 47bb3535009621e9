"""Terminal back ends. Each module or package here that defines `TERMINAL` is one kind."""

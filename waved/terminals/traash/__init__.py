"""traa.sh, through its mux socket. docs/traash.md lists the server's habits that shape this."""

from waved.terminals.traash.driving import Traash

TERMINAL = Traash

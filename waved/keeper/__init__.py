"""The process that keeps traa.sh's connections open while no daemon runs.

traa.sh dies of SIGPIPE, with every shell in it, if it writes to a client that has just gone. So
each connection is open in both the daemon and the keeper, and either may die. The daemon writes
to it. The keeper alone reads, passes the bytes on, and retains them until the daemon sends a
checkpoint. A new daemon gets the sockets, their checkpoints and all that came after.
"""

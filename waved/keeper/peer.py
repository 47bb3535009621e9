"""What the kernel knows about the other end of a connection."""

import fcntl
import os
import socket
import struct
import sys
import termios


def peer_pid(sock: socket.socket) -> int | None:
    """The process that listens on a Unix socket, where the system tells and we can see it."""
    if sys.platform != "linux" or sock.family != socket.AF_UNIX:
        return None
    pid: int = struct.unpack("3i", sock.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))[0]
    return pid or None


def peer_died(sock: socket.socket) -> bool:
    """Shells inherit the server's sockets, so its death need not close them."""
    try:
        if pid := peer_pid(sock):
            os.kill(pid, 0)
    except OSError as error:
        return isinstance(error, ProcessLookupError)
    return False


def all_delivered(sock: socket.socket) -> bool:
    """Whether the peer has read (over TCP: received) all that was sent. True if unknowable."""
    try:
        return fcntl.ioctl(sock, termios.TIOCOUTQ, bytes(4)) == bytes(4)
    except OSError:
        return True

"""The `wsh` program: finds the socket in the token, and has the double run its arguments.

The double installs this text followed by a call of `main`. It avoids imports that start slowly.
"""

import _socket
import binascii
import marshal
import os
import sys


def fail(message):
    sys.exit(f"Error: {message}")


def socket_of(token, variable):
    try:
        claims = binascii.a2b_base64(token.split(".")[1].replace("-", "+").replace("_", "/") + "==")
        return claims.split(b'"sock": "')[1].split(b'"')[0]
    except IndexError, ValueError:
        return fail(f"error extracting rpc context from {variable}: token is malformed")


def main(prefix, home_socket):
    argv, variable = sys.argv[1:], f"{prefix}_JWT"
    if argv == ["version"] or "--help" in argv[:3]:
        path = home_socket
    elif token := os.environ.get(variable):
        path = socket_of(token, variable)
    else:
        fail(f"wsh must be run inside a Wave-managed SSH session ({variable} not found)")
    connection = _socket.socket(_socket.AF_UNIX)
    try:
        connection.connect(path)
    except OSError as error:
        fail(
            "error setting up domain socket rpc client: "
            f"failed to connect to tcp or unix domain socket: {error.strerror}"
        )
    stdin = sys.stdin.buffer.read() if "-" in argv else b""
    connection.sendall(b"wsh\n" + marshal.dumps((argv, dict(os.environ), os.getcwd(), stdin)))
    with open(connection.detach(), "rb") as reply:
        code, out, err = marshal.load(reply)
    sys.stdout.buffer.write(out)
    sys.stderr.buffer.write(err)
    sys.exit(code)

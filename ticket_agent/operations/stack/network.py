"""Reserving ports, and checking that a local HTTP server is up."""

import errno
import http.client
import random
import socket
from contextlib import closing, suppress

from ticket_agent.base.errors import Refusal

LOOPBACK = "127.0.0.1"
# These are below the ports of outgoing connections, one of which could otherwise take a restarting server's port.
_PRIVATE_PORTS = range(20000, 32768)
_random = random.SystemRandom()


def reserve(host: str, port: int) -> socket.socket:
    """Bind the port without listening, so that no other process can take it until the socket is closed."""
    held = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET)
    try:
        # SO_REUSEADDR lets us bind despite the last run's closing connections. Left on, it would let others bind too.
        held.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        held.bind((host, port))
        held.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 0)
    except OSError as error:
        held.close()
        if error.errno == errno.EADDRINUSE:
            raise Refusal(f"Port {port} is already in use on {host}. Choose another with --port.") from None
        raise Refusal(f"Cannot listen on {host}, port {port}: {error.strerror}. Check --host and --port.") from None
    return held


def free_port() -> int:
    for port in _random.sample(_PRIVATE_PORTS, 100):
        with suppress(Refusal), reserve(LOOPBACK, port):
            return port
    raise Refusal(f"No port can be opened on {LOOPBACK}. Is the loopback interface up?")


def responds_ok(host: str, port: int, path: str) -> bool:
    # Unlike other HTTP clients, http.client ignores the proxy variables.
    with closing(http.client.HTTPConnection(host, port, timeout=2)) as connection:
        try:
            connection.request("GET", path)
            return connection.getresponse().status == 200
        except OSError, http.client.HTTPException:
            return False

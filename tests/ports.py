"""Ports for servers that cannot ask for a free one themselves."""

import socket
import sys
from contextlib import contextmanager


@contextmanager
def reserved_port():
    """A port on loopback for a server that starts later, or stops and starts again.

    While a socket is bound to it, Linux gives it to no other test that asks for a free port. That
    socket does not listen, so a server can still take the port by number.
    """
    with socket.socket() as holder:
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        port = holder.getsockname()[1]
        if sys.platform != "linux":
            holder.close()  # Elsewhere it would keep the server out too.
        yield port

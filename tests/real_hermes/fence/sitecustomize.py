"""Keeps each Hermes that the tests start from reaching anything but their mock model."""

import os
import sys

_MOCK = "127.0.0.1", int(os.environ.get("MOCK_MODEL_PORT", "0"))


def _fence(event, args):
    if event in ("socket.connect", "socket.sendto") and args[1] != _MOCK:
        raise ConnectionRefusedError(f"the tests allow no connection to {args[1]}")
    if event in ("socket.getaddrinfo", "socket.gethostbyname") and args[0] != _MOCK[0]:
        raise ConnectionRefusedError(f"the tests allow no look-up of {args[0]}")


sys.addaudithook(_fence)

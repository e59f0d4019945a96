"""The hook itself: `python -I -S hook.py PROGRAM PORT` posts its stdin to the service.

The agent waits for it, so it skips `socket` and `os` for the built-in modules behind them.
"""

import _socket
import posix
import sys

_CONNECT_SECONDS = 0.01
_LINGER_SECONDS = 5


def main(program: str, port: str) -> None:
    body, token = sys.stdin.buffer.read(), posix.environ.get(b"STATEMACHINE_TOKEN", b"")
    head = (
        f"POST /api/hooks/{program} HTTP/1.0\r\nHost: 127.0.0.1:{port}\r\n"
        f"Authorization: Bearer {token.decode().strip()}\r\nContent-Length: {len(body)}\r\n\r\n"
    )
    request, link = head.encode() + body, _socket.socket()
    link.settimeout(_CONNECT_SECONDS)
    link.connect((b"127.0.0.1", int(port)))
    # Sending before the agent goes on keeps hooks in order. The service drops a request whose
    # sender has gone, so a child sends what did not fit and waits for the answer.
    sent = link.send(request)
    if child := posix.fork():
        # Out of our process group, which the agent may kill once we have ended.
        posix.setpgid(child, child)
    else:
        link.settimeout(_LINGER_SECONDS)
        link.sendall(request[sent:])
        link.recv(1024)


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    finally:
        posix._exit(0)

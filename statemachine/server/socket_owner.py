"""Which local user is at the other end of a loopback connection, asked of Linux's sock_diag(7)."""

import errno
import os
import socket
import struct
import sys
from functools import lru_cache
from ipaddress import ip_address
from typing import NamedTuple

Address = tuple[str, int]

_NETLINK_SOCK_DIAG, _SOCK_DIAG_BY_FAMILY, _NLM_F_REQUEST = 4, 20, 1
_ANY = 0xFFFFFFFF
_TCP_LISTEN = 10
# nlmsghdr and inet_diag_req_v2. Ports and addresses are in network order.
_REQUEST = struct.Struct("=IHH8x BB2xI 2s2s16s16s4xII")
# The type in nlmsghdr; then the state, uid and inode in inet_diag_msg.
_ANSWER = struct.Struct("=4xH10x xB62xII")

# Another user can cause these, by opening connections, so they must not turn the check off.
_SHORTAGES = (errno.EMFILE, errno.ENFILE, errno.ENOBUFS, errno.ENOMEM)

_parsed = lru_cache(ip_address)


class _Socket(NamedTuple):
    state: int
    uid: int
    inode: int


def can_tell_owners(server: Address) -> bool:
    """False on other systems, and for a test client, behind which nothing listens."""
    try:
        return _find(server, (server[0], 0)) is not None
    except ValueError:
        return False
    except OSError as error:
        return error.errno in _SHORTAGES


def is_ours(client: Address, server: Address) -> bool:
    """Whether this process's user, or root, holds the client's end."""
    try:
        found = _find(client, server)
    except (OSError, ValueError):
        return False
    # A socket that its process has closed has no inode, and is reported as root's. If there is no
    # such connection at all, the kernel answers with whatever listens on the client's port.
    if found is None or found.inode == 0 or found.state == _TCP_LISTEN:
        return False
    return found.uid in (0, os.geteuid())


def _find(local: Address, remote: Address) -> _Socket | None:
    if sys.platform != "linux":
        return None
    here, there = _parsed(local[0]), _parsed(remote[0])
    family = socket.AF_INET if here.version == 4 else socket.AF_INET6
    request = _REQUEST.pack(
        *(_REQUEST.size, _SOCK_DIAG_BY_FAMILY, _NLM_F_REQUEST),
        *(family, socket.IPPROTO_TCP, _ANY),
        *(local[1].to_bytes(2), remote[1].to_bytes(2), here.packed, there.packed, _ANY, _ANY),
    )
    with socket.socket(socket.AF_NETLINK, socket.SOCK_DGRAM, _NETLINK_SOCK_DIAG) as link:
        link.send(request)
        answer = link.recv(4096)
    kind, *fields = _ANSWER.unpack_from(answer.ljust(_ANSWER.size, b"\0"))
    return _Socket(*fields) if kind == _SOCK_DIAG_BY_FAMILY else None

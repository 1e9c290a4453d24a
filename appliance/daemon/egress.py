"""Safety rule 7, for the core: it reaches out only to the addresses in its configuration.

An audit hook sees every connection, datagram and name lookup made through Python, and cannot be removed.
"""

import errno
import socket
import sys
from collections.abc import Collection
from typing import Any

from drivers.transports.settings import Address

_SENDING = frozenset({"socket.connect", "socket.sendto", "socket.sendmsg"})
_LOOKING_UP = frozenset(
    {"socket.getaddrinfo", "socket.gethostbyname", "socket.gethostbyaddr", "socket.getnameinfo"}
)


def confine(destinations: Collection[Address], listeners: Collection[Address]) -> None:
    """For the rest of this process's life."""
    names = {address.host for address in (*destinations, *listeners)}

    def allowed(host: str, port: int) -> bool:
        hosts = [address.host for address in destinations if address.port == port]
        return host in hosts or any(
            host == found[4][0] for name in hosts for found in socket.getaddrinfo(name, port)
        )

    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        if event in _SENDING:
            connection, address = arguments[:2]
            if connection.family != socket.AF_UNIX and address is not None and not allowed(*address[:2]):
                raise PermissionError(errno.EACCES, "that address is not in the configuration")
        elif event in _LOOKING_UP and arguments[0] not in names:
            raise PermissionError(errno.EACCES, "that name is not in the configuration")

    sys.addaudithook(hook)

"""An IntelliVue monitor over UDP, made to look like its serial line."""

import asyncio
import socket
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress

from drivers.protocols.intellivue.frames import MAX_MESSAGE, frame, unframe
from drivers.transports.intake import cause
from drivers.transports.link import LinkError, is_readable
from drivers.transports.settings import Address


class Datagrams:
    """The socket is connected, so the system drops whatever another host sends to it."""

    def __init__(self, connected: socket.socket) -> None:
        self._socket = connected

    async def read(self, timeout_s: float) -> bytes:
        if await is_readable(self._socket.fileno(), timeout_s):
            with _as_link_error(), suppress(BlockingIOError):
                return frame(self._socket.recv(MAX_MESSAGE))
        return b""

    def write(self, data: bytes) -> None:
        for message in unframe(data):
            with _as_link_error(), suppress(BlockingIOError):
                self._socket.send(message)


@contextmanager
def _as_link_error() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise LinkError(cause(error)) from None
    except UnicodeError:
        raise LinkError("not a host name") from None


@asynccontextmanager
async def open_datagrams(address: Address) -> AsyncIterator[Datagrams]:
    with _as_link_error():
        found = await asyncio.get_running_loop().getaddrinfo(*address, type=socket.SOCK_DGRAM)
        # A monitor gets its address from BOOTP, so a name's IPv4 address is the one to use.
        family, kind, _, _, peer = min(found, key=lambda each: each[0] != socket.AF_INET)
        connected = socket.socket(family, kind)
    with connected:
        with _as_link_error():
            connected.setblocking(False)
            connected.connect(peer)
        yield Datagrams(connected)

"""The far end of a cable, for a simulated device."""

import asyncio
import os
import select
import socket
import tty
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Protocol

from drivers.clinical.errors import Refused
from drivers.protocols.intellivue.frames import MAX_MESSAGE, frame, unframe

_MAX_UNSENT = 64 * 1024


class Wire(Protocol):
    def open(self, on_data: Callable[[bytes], None]) -> str:
        """Returns what a feed's configuration should name."""

    def put(self, data: bytes) -> None: ...

    def is_busy(self) -> bool:
        """Whether some bytes have yet to leave."""

    def is_unread(self) -> bool:
        """Whether some bytes have yet to be taken by the reader."""

    def close(self) -> None: ...


class Terminal:
    """A pseudo-terminal. Holding the far end open too lets a reader come and go, as at a real socket."""

    def open(self, on_data: Callable[[bytes], None]) -> str:
        self._ours, self._theirs = os.openpty()
        self._unsent = b""
        tty.setraw(self._theirs)
        os.set_blocking(self._ours, False)
        self._loop = asyncio.get_running_loop()
        self._loop.add_reader(self._ours, self._read, on_data)
        return os.ttyname(self._theirs)

    def put(self, data: bytes) -> None:
        if len(self._unsent) < _MAX_UNSENT:
            self._unsent += data
        self._write()

    def is_busy(self) -> bool:
        return bool(self._unsent)

    def is_unread(self) -> bool:
        poll = select.poll()
        poll.register(self._theirs, select.POLLIN)
        return self.is_busy() or bool(poll.poll(0))

    def close(self) -> None:
        self._loop.remove_reader(self._ours)
        self._loop.remove_writer(self._ours)
        os.close(self._ours)
        os.close(self._theirs)

    def _read(self, on_data: Callable[[bytes], None]) -> None:
        with suppress(BlockingIOError):
            on_data(os.read(self._ours, 4096))

    def _write(self) -> None:
        with suppress(BlockingIOError):
            self._unsent = self._unsent[os.write(self._ours, self._unsent) :]
        if self._unsent:
            self._loop.add_writer(self._ours, self._write)
        else:
            self._loop.remove_writer(self._ours)


class DatagramPort:
    """An IntelliVue's network port. It answers whoever spoke last. Port 0 takes a free one."""

    def __init__(self, host: str, port: int) -> None:
        self._address = host, port
        self._client: Any = None

    def open(self, on_data: Callable[[bytes], None]) -> str:
        host, port = self._address
        self._socket = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET, socket.SOCK_DGRAM)
        try:
            self._socket.bind(self._address)
        except (OSError, TypeError) as error:
            self._socket.close()
            raise Refused(f"cannot listen on {host}:{port}: {getattr(error, 'strerror', error)}") from None
        self._socket.setblocking(False)
        asyncio.get_running_loop().add_reader(self._socket, self._read, on_data)
        return f"{f'[{host}]' if ':' in host else host}:{self._socket.getsockname()[1]}"

    def put(self, data: bytes) -> None:
        for message in unframe(data):
            with suppress(OSError):
                self._socket.sendto(message, self._client)

    def is_busy(self) -> bool:
        return False

    def is_unread(self) -> bool:
        return False

    def close(self) -> None:
        asyncio.get_running_loop().remove_reader(self._socket)
        self._socket.close()

    def _read(self, on_data: Callable[[bytes], None]) -> None:
        with suppress(OSError):
            message, self._client = self._socket.recvfrom(MAX_MESSAGE)
            on_data(frame(message))

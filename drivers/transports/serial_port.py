"""A serial port that never blocks the event loop."""

import asyncio
import errno
import os
import termios
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

import serial

from drivers.transports.intake import cause

_READ_SIZE = 4096


class PortError(Exception):
    """The port would not open, or has gone. The text says why."""


class Port:
    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor

    async def read(self, timeout_s: float) -> bytes:
        """What has arrived, or nothing after the timeout."""
        loop = asyncio.get_running_loop()
        readable = asyncio.Event()
        loop.add_reader(self._descriptor, readable.set)
        try:
            async with asyncio.timeout(timeout_s):
                await readable.wait()
            data = os.read(self._descriptor, _READ_SIZE)
        except (TimeoutError, BlockingIOError):
            return b""
        except OSError as error:
            raise PortError(cause(error)) from None
        finally:
            loop.remove_reader(self._descriptor)
        if not data:
            raise PortError("the port has gone, or another program is reading it")
        return data

    def write(self, data: bytes) -> None:
        """Send what the port will take now. With flow control held off, that may be nothing."""
        try:
            os.write(self._descriptor, data)
        except BlockingIOError:
            pass
        except OSError as error:
            raise PortError(cause(error)) from None


@asynccontextmanager
async def open_port(path: str, *, baud: int, parity: str, rtscts: bool) -> AsyncIterator[Port]:
    """Open for this process alone. Opening and closing can take seconds, so they happen in a thread."""
    link = await asyncio.to_thread(_open, path, baud, parity, rtscts)
    try:
        yield Port(link.fileno())
    finally:
        await asyncio.to_thread(_close, link)


def _open(path: str, baud: int, parity: str, rtscts: bool) -> serial.Serial:
    # A pseudo-terminal has no parity, and may refuse to be given one.
    if os.path.realpath(path).startswith("/dev/pts/"):
        parity = serial.PARITY_NONE
    try:
        return serial.Serial(path, baud, parity=parity, rtscts=rtscts, timeout=0, exclusive=True)
    except OSError as error:
        if error.errno in (errno.EAGAIN, errno.EBUSY):
            raise PortError("another program has the port open") from None
        raise PortError(cause(error) if error.errno else "not a serial port") from None
    except (termios.error, ValueError):
        raise PortError("the port refused its line settings") from None


def _close(link: serial.Serial) -> None:
    # Closing waits for unsent bytes, which flow control may hold for ever.
    with suppress(OSError, termios.error):
        if link.out_waiting:
            link.reset_output_buffer()
    with suppress(OSError):
        link.close()

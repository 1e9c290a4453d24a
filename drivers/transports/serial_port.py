"""A serial port, held for this process alone."""

import asyncio
import errno
import fcntl
import os
import termios
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import serial

from drivers.transports.intake import cause
from drivers.transports.link import LinkError, is_readable

_READ_SIZE = 4096
_DRAIN_S = 0.3
_PARITIES = {"none": serial.PARITY_NONE, "even": serial.PARITY_EVEN, "odd": serial.PARITY_ODD}
_HELD = "held by another program"
_GONE = "the port has gone"
_WHY_NOT = {
    errno.ENOENT: "no such port",
    errno.ENODEV: "no such port",
    errno.ENXIO: "no such port",
    errno.EACCES: "permission denied",
    errno.EPERM: "permission denied",
    errno.EAGAIN: _HELD,
    errno.EBUSY: _HELD,
    errno.EISDIR: "not a serial port",
    None: "not a serial port",
}


class Port:
    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor

    async def read(self, timeout_s: float) -> bytes:
        if not await is_readable(self._descriptor, timeout_s):
            return b""
        try:
            data = os.read(self._descriptor, _READ_SIZE)
        except BlockingIOError:
            data = b""
        except OSError as error:
            raise LinkError(f"{_GONE} ({cause(error)})") from None
        if not data:
            # Bytes were there a moment ago. A port that has been unplugged is no longer a terminal.
            raise LinkError(f"{_HELD}, which is reading it too" if os.isatty(self._descriptor) else _GONE)
        return data

    def write(self, data: bytes) -> None:
        """Send what the port will take now. With flow control held off, that may be nothing."""
        try:
            os.write(self._descriptor, data)
        except BlockingIOError:
            pass
        except OSError as error:
            raise LinkError(f"{_GONE} ({cause(error)})") from None


@asynccontextmanager
async def open_port(path: str, *, baud: int, parity: str, rtscts: bool) -> AsyncIterator[Port]:
    """Opening and closing can take seconds, so they happen in a thread."""
    link = await asyncio.to_thread(_open, path, baud, _PARITIES[parity], rtscts)
    try:
        yield Port(link.fileno())
    finally:
        await asyncio.to_thread(_close, link)


def _open(path: str, baud: int, parity: str, rtscts: bool) -> serial.Serial:
    # A pseudo-terminal has no parity, and may refuse to be given one.
    is_pseudo = Path(os.path.realpath(path)).parent == Path("/dev/pts")
    try:
        link = serial.Serial(
            path,
            baud,
            parity=serial.PARITY_NONE if is_pseudo else parity,
            rtscts=rtscts,
            timeout=0,
            exclusive=True,
        )
    except OSError as error:
        raise LinkError(_WHY_NOT.get(error.errno) or cause(error)) from None
    except (termios.error, ValueError):
        raise LinkError("the port refused its line settings") from None
    # pyserial's lock keeps out only programs that ask for it. On a pseudo-terminal this one would outlive us.
    if not is_pseudo:
        with suppress(OSError):
            fcntl.ioctl(link.fileno(), termios.TIOCEXCL)
    return link


def _close(link: serial.Serial) -> None:
    # A farewell is given time to leave, but closing would wait for bytes that flow control may hold for ever.
    deadline = time.monotonic() + _DRAIN_S
    with suppress(OSError, termios.error):
        while link.out_waiting and time.monotonic() < deadline:
            time.sleep(0.01)
        if link.out_waiting:
            link.reset_output_buffer()
    with suppress(OSError):
        link.close()

"""What every simulated bedside device does with its cable."""

import asyncio
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import ClassVar

from drivers.clinical.errors import Refused
from drivers.clinical.reading import Report
from drivers.simulators.sender import TIMEOUT_S
from drivers.simulators.wires import Terminal, Wire

_DRAIN_S = 2.0
_POLL_S = 0.005


class Device(ABC):
    """A `Sender`. `answer` and `show` decide what the device says, and do no I/O."""

    carried: ClassVar[frozenset[str]]
    """The only signals that the protocol has a place for. None has one for a patient."""

    def __init__(self, wire: Wire | None = None) -> None:
        self.port = ""
        self.is_asked = False
        self._wire = wire or Terminal()
        self._is_open = False

    @abstractmethod
    def answer(self, data: bytes) -> bytes:
        """The reply to bytes from the host. Keeps `is_asked` up to date."""

    @abstractmethod
    def show(self, report: Report) -> bytes:
        """Take a report as the device's own measurements, and return what it sends of them unprompted."""

    def is_holding(self) -> bool:
        """Whether the last report still waits for the host to poll it."""
        return False

    async def open(self) -> None:
        self.port = self._wire.open(lambda data: self._wire.put(self.answer(data)))
        self._is_open = True

    async def asked(self) -> None:
        """Wait until a host wants values. Reports sent before that are lost, as on a real device."""
        await until(lambda: self.is_asked)

    async def send(self, report: Report) -> None:
        if self._is_open and self.is_asked:
            self._wire.put(self.show(report))
            if not await until(lambda: not (self._wire.is_busy() or self.is_holding()), TIMEOUT_S):
                raise Refused(f"nothing is reading {self.port}")

    async def close(self) -> None:
        if self._is_open:
            self._is_open = False
            try:
                # Closing discards what the reader has not taken yet.
                await until(lambda: not self._wire.is_unread(), _DRAIN_S)
            finally:
                self._wire.close()
                self.is_asked = False


class Streamer(Device):
    """A device that talks unasked and hears nothing. It counts as asked once something reads its port."""

    def answer(self, data: bytes) -> bytes:
        return b""

    async def open(self) -> None:
        await super().open()
        self.is_asked = True
        # A reader takes this byte, or discards it as it opens the port.
        self._wire.put(b"\0")

    async def asked(self) -> None:
        await until(lambda: not self._wire.is_unread())


async def until(condition: Callable[[], bool], timeout_s: float = float("inf")) -> bool:
    deadline = time.monotonic() + timeout_s
    while not (met := condition()) and time.monotonic() < deadline:
        await asyncio.sleep(_POLL_S)
    return met


def clock_of(report: Report) -> float:
    return time.time() if report.device_time is None else report.device_time


def numbers_in(report: Report) -> dict[str, float]:
    """The valid numbers, by signal."""
    return {each.signal: each.value for each in report.readings if isinstance(each.value, float)}

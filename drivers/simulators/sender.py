"""The one shape that every simulated device has."""

from typing import Protocol

from drivers.clinical.reading import Report

TIMEOUT_S = 30.0
"""How long a simulated device waits for the other side before it gives up."""


class Sender(Protocol):
    """`open` and `send` raise `Refused` when the other side cannot be reached or does not take a report."""

    async def open(self) -> None: ...

    async def send(self, report: Report) -> None: ...

    async def close(self) -> None: ...

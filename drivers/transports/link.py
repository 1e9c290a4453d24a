"""A way to one device that never blocks the event loop."""

import asyncio
from typing import Protocol


class LinkError(Exception):
    """The link would not open, or has gone. The text says why."""


class Link(Protocol):
    async def read(self, timeout_s: float) -> bytes:
        """What has arrived, or nothing after the timeout."""

    def write(self, data: bytes) -> None: ...


async def is_readable(descriptor: int, timeout_s: float) -> bool:
    loop = asyncio.get_running_loop()
    woken = asyncio.Event()
    readable = False

    def wake() -> None:
        nonlocal readable
        readable = True
        woken.set()

    loop.add_reader(descriptor, wake)
    timer = loop.call_later(timeout_s, woken.set)
    try:
        await woken.wait()
    finally:
        timer.cancel()
        loop.remove_reader(descriptor)
    return readable

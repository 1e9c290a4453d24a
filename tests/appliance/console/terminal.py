"""A running console as its user meets it: keys in, text out."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from pathlib import Path

from textual import events
from textual.pilot import Pilot

from appliance.console.app import Console, DemoUser

PATIENCE_S = 30


class Terminal:
    def __init__(self, console: Console, pilot: Pilot[None]) -> None:
        self.console = console
        self.pilot = pilot
        self.press = pilot.press

    @property
    def lines(self) -> list[str]:
        return [strip.text for strip in self.console.screen._compositor.render_strips()]

    @property
    def text(self) -> str:
        return "\n".join(self.lines)

    def row(self, bed: str) -> list[str]:
        """The words of a bed's row in the table."""
        return next(words for line in self.lines if (words := line[1:].split())[:1] == [bed])

    async def type(self, text: str) -> None:
        """All at once, as from a fast typist over a slow link. A newline is Enter."""
        for character in text:
            name = {"\n": "enter", " ": "space"}.get(character, character)
            self.console.post_message(events.Key(name, character))
        await self.pilot.pause()

    async def until(self, condition: Callable[[], object]) -> None:
        deadline = time.monotonic() + PATIENCE_S
        while not condition():
            assert time.monotonic() < deadline, f"gave up waiting, with this on screen:\n{self.text}"
            await asyncio.sleep(0.02)

    async def sees(self, *texts: str) -> None:
        await self.until(lambda: all(text in self.text for text in texts))


@asynccontextmanager
async def running(
    socket: Path, demo: DemoUser | None = None, size: tuple[int, int] = (80, 24), first: str = "NEWS2"
) -> AsyncIterator[Terminal]:
    """The console, once it shows `first`."""
    console = Console(socket, demo)
    async with console.run_test(size=size) as pilot:
        terminal = Terminal(console, pilot)
        await terminal.sees(first)
        yield terminal

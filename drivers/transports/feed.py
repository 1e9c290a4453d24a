"""What every feed looks like from the core, and what the core looks like from a feed."""

from collections.abc import Awaitable
from dataclasses import dataclass
from typing import Protocol

from drivers.clinical.reading import Report


@dataclass(slots=True)
class FeedHealth:
    """Kept up to date by the feed. `detail` says why it is not connected, and holds no patient data."""

    connected: bool = False
    detail: str = ""
    frames: int = 0
    rejected: int = 0
    last_rejection: str = ""


class Sink(Protocol):
    """The core's side. Call it only on the event loop's thread."""

    def now(self) -> float:
        """The arrival time to stamp on readings."""

    def deliver(self, report: Report) -> Awaitable[None]:
        """Run the rules on a report before returning. Raises `Refused` if it names no configured bed.

        The result finishes once the report is stored, or storage has stalled. Await it before
        acknowledging a message; a feed with no acknowledgements may drop it.
        """


class Feed(Protocol):
    name: str
    health: FeedHealth

    async def start(self, sink: Sink) -> None:
        """Return once the feed is running in the background, where it reconnects by itself.

        Raises `Refused` only for what will not mend itself, such as a port in use.
        """

    async def stop(self) -> None: ...

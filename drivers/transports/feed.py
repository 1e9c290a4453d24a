"""What every feed looks like from the core, and what the core looks like from a feed."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Protocol

from drivers.clinical.reading import Report
from drivers.clinical.record import Notice


@dataclass(slots=True)
class FeedHealth:
    """Kept up to date by the feed. `detail` says why it is not connected, and holds no patient data."""

    connected: bool = False
    detail: str = ""
    frames: int = 0
    rejected: int = 0
    last_rejection: str = ""
    bytes_received: int = 0
    last_good: float | None = None  # On the sink's clock.
    clock_drift_s: float | None = None  # How far the device's clock is ahead of the sink's.
    taps: list[Callable[[bytes], None]] = field(default_factory=list)  # Given what `vigil decode` reads.


class Sink(Protocol):
    """The core's side. Call it only on the event loop's thread."""

    def now(self) -> float:
        """The arrival time to stamp on readings."""

    def deliver(self, report: Report) -> Awaitable[None]:
        """Run the rules on a report before returning. Raises `Refused` if it names no configured bed.

        The result finishes once the report is stored, or storage has stalled. Await it before
        acknowledging a message; a feed with no acknowledgements may drop it.
        """

    def notify(self, notice: Notice) -> Awaitable[None]:
        """Apply a hospital's message. One about a patient who is not here is accepted and dropped.

        The result finishes once it is stored. If storage has stalled, this or the result raises `Refused`,
        and the sender should be told to send it again.
        """


class Feed(Protocol):
    name: str
    health: FeedHealth

    async def start(self, sink: Sink) -> None:
        """Return once the feed is running in the background, where it reconnects by itself.

        Raises `Refused` only for what will not mend itself, such as a port in use.
        """

    async def stop(self) -> None: ...
